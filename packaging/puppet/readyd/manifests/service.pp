# @summary Manages the service.
# @api private
class readyd::service {
  if $readyd::service_manage {
    if $readyd::ensure == 'present' {
      [$ensure, $enable] = [$readyd::service_ensure, $readyd::service_enable]
    } elsif $readyd::package_manage {
      # A package that is gone leaves nothing to disable.
      [$ensure, $enable] = ['stopped', undef]
    } else {
      [$ensure, $enable] = ['stopped', false]
    }

    # The module's resource types find the service by its tag.
    service { $readyd::service_name:
      ensure   => $ensure,
      enable   => $enable,
      provider => $readyd::service_provider,
      tag      => 'readyd_agent',
    }
  }
}
