# @summary A TOML table. A key whose value is undef is left out, with a warning.
type Readyd::Table = Hash[String, Optional[Readyd::Value]]
