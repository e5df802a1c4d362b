# @summary Manages the package.
# @api private
class readyd::install {
  if $readyd::package_manage {
    $ensure = $readyd::ensure ? {
      'present' => $readyd::package_ensure,
      'absent'  => 'absent',
    }
    package { $readyd::package_name:
      ensure   => $ensure,
      source   => $readyd::package_source,
      provider => $readyd::package_provider,
    }
  }
}
