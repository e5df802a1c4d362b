# @summary Manages the service.
# @api private
class readyd::service {
  if $readyd::service_manage {
    $ensure = $readyd::ensure ? {
      'present' => $readyd::service_ensure,
      'absent'  => 'stopped',
    }
    # The module's resource types find the service by its tag.
    service { $readyd::service_name:
      ensure   => $ensure,
      enable   => $readyd::ensure == 'present' and $readyd::service_enable,
      provider => $readyd::service_provider,
      tag      => 'readyd_agent',
    }
  }
}
