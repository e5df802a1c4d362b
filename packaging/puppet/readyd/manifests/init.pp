# @summary Installs readyd, writes its configuration and runs the agent.
#
# All roles, probes and reports of the catalog go into one drop-in,
# `conf.d/puppet.toml`. `verify_services` and `compare` add `conf.d/puppet-services.toml`.
#
# @example
#   class { 'readyd':
#     agent => { 'listen' => ':7323' },
#     roles => { 'web' => { 'probes' => { 'unit' => { 'type' => 'service', 'name' => 'shop' } } } },
#   }
#
# @param ensure `absent` stops the agent and removes the drop-in, the fact and the package.
# @param agent The keys of the `[agent]` table.
# @param roles The parameters of a `readyd::role`, by role.
# @param reports The keys of a `[report.NAME]` table, by report.
# @param strict Whether a likely mistake, such as a key that is undef, fails the run.
# @param verify_services Whether to end each run by checking every service that should be running.
# @param verify_ignore The services to leave out of that, by title or name. `*` stands for any text.
# @param verify_pidfiles The pidfile of a service, by its title or name, where readyd does not find it.
# @param verify_settle How long a service must stay up after a start, if not readyd's default.
# @param verify_timeout How long it has to come up, if not readyd's default.
# @param compare The services whose changes are compared with what ran before, by title or name.
# @param compare_trial How long each change is compared, if not readyd's default.
# @param compare_accept The signals whose change is meant.
# @param fact Whether the agent keeps the `readyd` fact up to date.
# @param fact_dir The external facts folder that it writes to.
# @param package_manage Whether to manage the package.
# @param package_name The package's name.
# @param package_ensure `installed`, `latest` or a version.
# @param package_source A DEB or RPM file, where no repository has the package.
# @param package_provider The package provider, if not the platform's default.
# @param service_manage Whether to manage the service.
# @param service_name The service's name.
# @param service_ensure Whether the agent runs.
# @param service_enable Whether it starts at boot.
# @param service_provider The service provider, if not the platform's default.
# @param config_dir The folder that the agent reads.
# @param config_owner The user that the agent runs as, who alone can read the drop-in.
# @param binary The readyd program.
# @param socket The agent's control socket, if not the default.
class readyd (
  Readyd::Ensure                    $ensure           = 'present',
  Readyd::Table                     $agent            = {},
  Hash[Readyd::Name, Readyd::Table] $roles            = {},
  Hash[Readyd::Name, Readyd::Table] $reports          = {},
  Boolean                           $strict           = true,
  Boolean                           $verify_services  = false,
  Array[String[1]]                  $verify_ignore    = [],
  Hash[String[1], Readyd::Path]     $verify_pidfiles  = {},
  Optional[Readyd::Duration]        $verify_settle    = undef,
  Optional[Readyd::Duration]        $verify_timeout   = undef,
  Array[String[1]]                  $compare          = [],
  Optional[Readyd::Duration]        $compare_trial    = undef,
  Array[String[1]]                  $compare_accept   = [],
  Boolean                           $fact             = true,
  Readyd::Path                      $fact_dir         = '/etc/facter/facts.d',
  Boolean                           $package_manage   = true,
  String[1]                         $package_name     = 'readyd',
  String[1]                         $package_ensure   = 'installed',
  Optional[String[1]]               $package_source   = undef,
  Optional[String[1]]               $package_provider = undef,
  Boolean                           $service_manage   = true,
  String[1]                         $service_name     = 'readyd',
  Enum['running', 'stopped']        $service_ensure   = 'running',
  Boolean                           $service_enable   = true,
  Optional[String[1]]               $service_provider = undef,
  Readyd::Path                      $config_dir       = '/etc/readyd',
  String[1]                         $config_owner     = 'root',
  String[1]                         $binary           = 'readyd',
  Optional[Readyd::Path]            $socket           = undef,
) {
  $drop_in = "${config_dir}/conf.d/puppet.toml"
  $services_drop_in = "${config_dir}/conf.d/puppet-services.toml"

  contain readyd::install
  contain readyd::config
  contain readyd::service

  if $ensure == 'present' {
    Class['readyd::install'] -> Class['readyd::config'] -> Class['readyd::service']
  } else {
    Class['readyd::service'] -> Class['readyd::config'] -> Class['readyd::install']
  }

  unless $agent.empty {
    readyd_table { 'agent':
      settings => $agent,
    }
  }

  $roles.each |String $role, Hash $parameters| {
    readyd::role { $role:
      * => $parameters,
    }
  }

  $reports.each |String $report, Hash $keys| {
    readyd::report { $report:
      ensure   => $keys['ensure'],
      type     => $keys['type'],
      settings => $keys - ['ensure', 'type'],
    }
  }

  if $fact {
    readyd::report { 'puppet_fact':
      type     => 'facter',
      settings => { 'dir' => $fact_dir },
    }
  }
}
