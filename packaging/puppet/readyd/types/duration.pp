# @summary Seconds, or a number and a unit as in '500ms' or '1m30s'.
type Readyd::Duration = Variant[Integer[0], Float[0], Pattern[/\A[0-9.][0-9a-zA-Zµ. ]*\z/]]
