# @summary The name of a role, probe or report.
type Readyd::Name = Pattern[/\A[A-Za-z0-9_-]{1,63}\z/]
