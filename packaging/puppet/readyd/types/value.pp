# @summary Whatever can be written as TOML.
type Readyd::Value = Variant[ScalarData, Sensitive, Deferred, Array[Readyd::Value], Readyd::Table]
