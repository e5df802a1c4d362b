# @summary Declares a report: a place that the agent sends its verdicts to.
#
# @example
#   readyd::report { 'deploys':
#     type     => 'webhook',
#     settings => { 'url' => 'https://deploys.example.com/hook', 'secret' => Sensitive($secret) },
#   }
#
# @param ensure `absent` leaves the report out.
# @param type Any report type that the installed readyd has.
# @param settings The type's own keys.
# @param roles The roles to report, if not all.
# @param refresh How often an unchanged verdict is sent again.
# @param report The report's name.
define readyd::report (
  Readyd::Ensure                                          $ensure   = 'present',
  Optional[String[1]]                                     $type     = undef,
  Readyd::Table                                           $settings = {},
  Optional[Variant[Readyd::Name, Array[Readyd::Name, 1]]] $roles    = undef,
  Optional[Readyd::Duration]                              $refresh  = undef,
  Readyd::Name                                            $report   = $title,
) {
  include readyd

  if $ensure == 'present' {
    readyd_table { "report.${report}":
      settings => readyd::settings({ 'type' => $type, 'roles' => $roles, 'refresh' => $refresh }, $settings),
    }
  }
}
