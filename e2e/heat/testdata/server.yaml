heat_template_version: 2018-08-31

description: Stands in for OS::Nova::Server. The test runs its user data.

parameters:
  image: {type: string}
  flavor: {type: string}
  networks: {type: comma_delimited_list}
  user_data_format: {type: string}
  user_data: {type: string, default: ""}

outputs:
  OS::stack_id: {value: 00000000-0000-4000-8000-000000000001}
  user_data: {value: {get_param: user_data}}
  # Heat insists on the attributes of the real thing.
  name: {value: ""}
  addresses: {value: ""}
  networks: {value: ""}
  first_address: {value: ""}
  instance_name: {value: ""}
  accessIPv4: {value: ""}
  accessIPv6: {value: ""}
  console_urls: {value: ""}
  tags: {value: ""}
  os_collect_config: {value: ""}
