# @summary Manages the service.
# @api private
class readyd::service {
  if $readyd::service_manage and $readyd::ensure == 'present' {
    service { $readyd::service_name:
      ensure   => $readyd::service_ensure,
      enable   => $readyd::service_enable,
      provider => $readyd::service_provider,
      tag      => 'readyd_agent',
    }
  } elsif $readyd::service_manage and !$readyd::package_manage {
    # Removing the package stops the agent, and leaves no service to ask about.
    service { $readyd::service_name:
      ensure   => 'stopped',
      enable   => false,
      provider => $readyd::service_provider,
    }
  }
}
