# @summary A TOML table. A key whose value is undef is a likely mistake, which the node reports.
type Readyd::Table = Hash[String, Optional[Readyd::Value]]
