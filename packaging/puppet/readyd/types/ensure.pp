# @summary Whether something is there.
type Readyd::Ensure = Enum['present', 'absent']
