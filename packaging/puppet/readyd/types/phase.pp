# @summary When a probe counts.
type Readyd::Phase = Enum['always', 'start', 'trial']
