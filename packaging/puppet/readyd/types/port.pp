# @summary A TCP port.
type Readyd::Port = Integer[1, 65535]
