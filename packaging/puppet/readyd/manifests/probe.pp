# @summary Adds a probe to a role, from anywhere in the catalog.
#
# @example
#   readyd::probe { 'web/port':
#     type     => 'tcp',
#     settings => { 'address' => '127.0.0.1:8080' },
#   }
#
# @param ensure `absent` leaves the probe out.
# @param type Any probe type that the installed readyd has.
# @param settings The type's own keys.
# @param interval The pause between runs while the role is ready.
# @param retry The shortest pause between runs while it is not.
# @param timeout How long one run may take.
# @param attempts How many runs in a row must fail.
# @param optional Whether the role can be ready without this probe.
# @param negate Whether to swap pass and fail.
# @param phase When the probe counts.
# @param role The role, if the title is not `ROLE/PROBE`.
# @param probe The probe's name, if the title does not end in it.
define readyd::probe (
  Readyd::Ensure             $ensure   = 'present',
  Optional[String[1]]        $type     = undef,
  Readyd::Table              $settings = {},
  Optional[Readyd::Duration] $interval = undef,
  Optional[Readyd::Duration] $retry    = undef,
  Optional[Readyd::Duration] $timeout  = undef,
  Optional[Integer[1]]       $attempts = undef,
  Optional[Boolean]          $optional = undef,
  Optional[Boolean]          $negate   = undef,
  Optional[Readyd::Phase]    $phase    = undef,
  Optional[Readyd::Name]     $role     = $title.match(/\A([^\/]*)\//).dig(1),
  Readyd::Name               $probe    = $title.regsubst(/\A[^\/]*\//, ''),
) {
  include readyd

  unless $role {
    fail("Readyd::Probe[${title}] belongs to no role; title it 'ROLE/${title}', or set role")
  }

  if $ensure == 'present' {
    $typed = {
      'type'     => $type,
      'interval' => $interval,
      'retry'    => $retry,
      'timeout'  => $timeout,
      'attempts' => $attempts,
      'optional' => $optional,
      'negate'   => $negate,
      'phase'    => $phase,
    }
    readyd_table { "role.${role}.probe.${probe}":
      settings => readyd::settings($typed, $settings),
    }
  }
}
