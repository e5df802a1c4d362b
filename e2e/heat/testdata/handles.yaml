heat_template_version: 2018-08-31

description: A wait condition on each kind of handle that needs no Swift.

resources:
  token:
    type: OS::Heat::WaitConditionHandle
    properties: {signal_transport: TOKEN_SIGNAL}
  token_wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: token}, count: 2, timeout: 900}

  signed:
    type: OS::Heat::WaitConditionHandle
    properties: {signal_transport: CFN_SIGNAL}
  signed_wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: signed}, count: 2, timeout: 900}

  aws:
    type: AWS::CloudFormation::WaitConditionHandle
  aws_wait:
    type: AWS::CloudFormation::WaitCondition
    properties: {Handle: {get_resource: aws}, Count: 2, Timeout: 900}

outputs:
  token: {value: {get_attr: [token, endpoint]}}
  signed: {value: {get_attr: [signed, signal]}}
  aws: {value: {get_resource: aws}}
