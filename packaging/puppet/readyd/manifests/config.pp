# @summary Manages the module's drop-ins.
# @api private
class readyd::config {
  if $readyd::ensure == 'present' {
    # A parameter that is undef takes its default, so the role itself cannot tell.
    $unset = $readyd::roles.map |String $role, Hash $parameters| {
      $parameters.filter |String $key, Any $value| { $value =~ Undef }.keys.map |String $key| { "role.${role}.${key}" }
    }

    # This creates nothing. It corrects the permissions, and keeps the drop-in
    # from a site's own purge of conf.d.
    file { $readyd::drop_in:
      owner => $readyd::config_owner,
      mode  => '0600',
    }
    -> readyd_config { 'readyd':
      path   => $readyd::drop_in,
      owner  => $readyd::config_owner,
      binary => $readyd::binary,
      socket => $readyd::socket,
      strict => $readyd::strict,
      unset  => $unset.flatten,
    }

    if $readyd::verify_services or !$readyd::compare.empty {
      file { $readyd::services_drop_in:
        owner => $readyd::config_owner,
        mode  => '0600',
      }
    }
    readyd_services { 'readyd':
      verify   => $readyd::verify_services,
      path     => $readyd::services_drop_in,
      ignore   => $readyd::verify_ignore,
      pidfiles => $readyd::verify_pidfiles,
      settle   => $readyd::verify_settle,
      timeout  => $readyd::verify_timeout,
      compare  => $readyd::compare,
      trial    => $readyd::compare_trial,
      accept   => $readyd::compare_accept,
    }
  } else {
    # The agent is going, so no other file's need of a role may keep these in place.
    file { [$readyd::drop_in, $readyd::services_drop_in]:
      ensure => absent,
      backup => false,
    }
    if $readyd::fact {
      file { "${readyd::fact_dir}/readyd.json":
        ensure => absent,
      }
    }
  }
}
