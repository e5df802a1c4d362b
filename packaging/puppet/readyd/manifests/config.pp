# @summary Manages the module's drop-in.
# @api private
class readyd::config {
  if $readyd::ensure == 'present' {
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
    }
  } else {
    file { $readyd::drop_in:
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
