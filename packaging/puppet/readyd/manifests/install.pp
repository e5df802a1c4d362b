# @summary Manages the package.
# @api private
class readyd::install {
  if $readyd::package_manage {
    $ensure = $readyd::ensure ? {
      'present' => $readyd::package_ensure,
      'absent'  => 'absent',
    }
    # For "latest", apt and dnf ask the repositories and never look at the file.
    $file_provider = [$ensure, $readyd::package_source] ? {
      ['latest', /\.deb\z/] => 'dpkg',
      ['latest', /\.rpm\z/] => 'rpm',
      default               => undef,
    }
    package { $readyd::package_name:
      ensure   => $ensure,
      source   => $readyd::package_source,
      provider => $readyd::package_provider.lest || { $file_provider },
    }
  }
}
