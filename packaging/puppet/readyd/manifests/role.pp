# @summary Declares a role: a named set of probes with one verdict.
#
# @example
#   readyd::role { 'web':
#     settle => '30s',
#     probes => { 'unit' => { 'type' => 'service', 'name' => 'shop' } },
#   }
#
# @param ensure `absent` leaves the role out, with all its probes.
# @param probes The keys of a `[role.ROLE.probe.NAME]` table, by probe.
# @param deadline How long a new deployment may take to become ready.
# @param settle How long the probes must pass without a break.
# @param grace How long a ready role may dip before it has failed.
# @param flap_limit How many dips within `flap_window` fail the role; 0 for no limit.
# @param flap_window The time over which dips are counted.
# @param requires Roles on this node that must be ready too.
# @param trial How long a new deployment must serve before it is ready.
# @param latch Whether a deployment that was never ready stays failed until the next begin.
# @param notice How long a load balancer needs to see a hold.
# @param ports The ports whose clients a hold waits for.
# @param linger The longest that it waits for them.
# @param drain The keys of the `[role.ROLE.drain]` table.
# @param settings Any other key of the `[role.ROLE]` table.
# @param role The role's name.
define readyd::role (
  Readyd::Ensure                                       $ensure      = 'present',
  Hash[Readyd::Name, Readyd::Table]                    $probes      = {},
  Optional[Readyd::Duration]                           $deadline    = undef,
  Optional[Readyd::Duration]                           $settle      = undef,
  Optional[Readyd::Duration]                           $grace       = undef,
  Optional[Integer[0]]                                 $flap_limit  = undef,
  Optional[Readyd::Duration]                           $flap_window = undef,
  Optional[Variant[Readyd::Name, Array[Readyd::Name]]] $requires    = undef,
  Optional[Readyd::Duration]                           $trial       = undef,
  Optional[Boolean]                                    $latch       = undef,
  Optional[Readyd::Duration]                           $notice      = undef,
  Optional[Variant[Readyd::Port, Array[Readyd::Port]]] $ports       = undef,
  Optional[Readyd::Duration]                           $linger      = undef,
  Optional[Readyd::Table]                              $drain       = undef,
  Readyd::Table                                        $settings    = {},
  Readyd::Name                                         $role        = $title,
) {
  include readyd

  $typed = {
    'deadline'    => $deadline,
    'settle'      => $settle,
    'grace'       => $grace,
    'flap_limit'  => $flap_limit,
    'flap_window' => $flap_window,
    'requires'    => $requires,
    'trial'       => $trial,
    'latch'       => $latch,
    'notice'      => $notice,
    'ports'       => $ports,
    'linger'      => $linger,
  }
  readyd_table { "role.${role}":
    omit     => $ensure == 'absent',
    settings => readyd::settings($typed, $settings),
  }

  if $drain {
    readyd_table { "role.${role}.drain":
      settings => $drain,
    }
  }

  $probes.each |String $probe, Hash $keys| {
    readyd::probe { "${role}/${probe}":
      ensure   => $keys['ensure'],
      type     => $keys['type'],
      settings => $keys - ['ensure', 'type'],
    }
  }
}
