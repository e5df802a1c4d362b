openapi: 3.1.0
info:
  title: readyd
  version: "1"
  description: >-
    The agent's read-only listener. No request runs a probe. A status code is
    not signed: where it matters, send a nonce and verify the statement.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
servers:
  - url: http://127.0.0.1:7323
security:
  - {}
  - token: []
paths:
  /v1/roles/{role}:
    get:
      operationId: getRole
      summary: One role's statement
      parameters:
        - $ref: "#/components/parameters/Role"
        - $ref: "#/components/parameters/Deployment"
        - $ref: "#/components/parameters/Nonce"
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Wait"
      responses:
        "200":
          description: The role is ready.
          content:
            application/json:
              schema:
                $ref: statement.schema.json
                properties: { state: { const: ready } }
        "503":
          description: The role is not ready, or is on another deployment.
          content:
            application/json:
              schema: { $ref: statement.schema.json }
        "404": { $ref: "#/components/responses/NoRole" }
        "400": { $ref: "#/components/responses/BadQuery" }
        "401": { $ref: "#/components/responses/NoToken" }
        default: { $ref: "#/components/responses/Trouble" }
  /v1/serving/{role}:
    get:
      operationId: getServing
      summary: Whether a load balancer should send the role traffic
      parameters:
        - $ref: "#/components/parameters/Role"
        - $ref: "#/components/parameters/Deployment"
        - $ref: "#/components/parameters/Nonce"
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Wait"
      responses:
        "200":
          description: The role is serving. It is ready, on trial, or lacks only fresh evidence.
          content:
            application/json:
              schema:
                $ref: statement.schema.json
                required: [serving]
                properties: { serving: { const: true } }
        "503":
          description: The role is not serving, or is on another deployment.
          content:
            application/json:
              schema: { $ref: statement.schema.json }
        "404": { $ref: "#/components/responses/NoRole" }
        "400": { $ref: "#/components/responses/BadQuery" }
        "401": { $ref: "#/components/responses/NoToken" }
        default: { $ref: "#/components/responses/Trouble" }
  /v1/roles:
    get:
      operationId: listRoles
      summary: Every role's statement
      parameters:
        - $ref: "#/components/parameters/Nonce"
      responses:
        "200":
          description: The statements, whatever they say.
          content:
            application/json:
              schema: { type: array, items: { $ref: statement.schema.json } }
        "400": { $ref: "#/components/responses/BadQuery" }
        "401": { $ref: "#/components/responses/NoToken" }
        default: { $ref: "#/components/responses/Trouble" }
  /v1/identity:
    get:
      operationId: getIdentity
      summary: The key that signs this node's statements
      responses:
        "200":
          description: A public JWK.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Key" }
        "401": { $ref: "#/components/responses/NoToken" }
        default: { $ref: "#/components/responses/Trouble" }
  /metrics:
    get:
      operationId: getMetrics
      summary: Roles, probes and reports, for Prometheus
      responses:
        "200":
          description: Prometheus text format.
          content:
            text/plain:
              schema: { type: string }
        "401": { $ref: "#/components/responses/NoToken" }
        default: { $ref: "#/components/responses/Trouble" }
  /healthz:
    get:
      operationId: getHealth
      summary: The agent itself, whatever its roles say
      security: []
      responses:
        "200":
          description: The agent is serving.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties: { status: { const: ok } }
        default: { $ref: "#/components/responses/Trouble" }
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed if the agent has `agent.token` set.
  parameters:
    Role:
      name: role
      in: path
      required: true
      schema: { type: string, pattern: "^[A-Za-z0-9_-]{1,63}$" }
    Deployment:
      name: deployment
      in: query
      description: Any other deployment gives 503.
      schema: { $ref: "#/components/schemas/Id" }
    After:
      name: after
      in: query
      description: Hold the answer while the role's sequence equals this.
      schema: { type: integer, minimum: 0 }
    Wait:
      name: wait
      in: query
      description: How long to hold it, up to 5m. It needs `after`.
      schema: { type: string, default: 30s }
    Nonce:
      name: nonce
      in: query
      description: Signed into the answer. Without one, the answer may be a copy up to 100 ms old.
      schema: { $ref: "#/components/schemas/Id" }
  responses:
    BadQuery:
      description: A parameter is unknown, repeated or malformed.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NoRole:
      description: There is no such role.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NoToken:
      description: The token is missing or wrong.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Trouble:
      description: >-
        429 past the limit of open connections, 500 if the agent cannot read its
        token, and on /healthz 503 while it cannot store its state.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
  schemas:
    Id:
      type: string
      pattern: "^[A-Za-z0-9._+:~@/=-]{1,128}$"
    Error:
      type: object
      required: [error]
      properties: { error: { type: string } }
    Key:
      type: object
      required: [kty, kid, alg, use]
      properties:
        kty: { enum: [OKP, EC, RSA] }
        kid: { type: string, format: uuid, description: The node's id. }
        alg: { enum: [EdDSA, ES256, RS256] }
        use: { const: sig }
        crv: { enum: [Ed25519, P-256] }
        x: { type: string }
        "y": { type: string }
        "n": { type: string }
        e: { type: string }
