# @summary An absolute path.
type Readyd::Path = Pattern[/\A\//]
