# The orchestrations add the gate. This is for a plain state.apply, with readyd:deployments in pillar.
include:
  - readyd.gate
  - db.server
