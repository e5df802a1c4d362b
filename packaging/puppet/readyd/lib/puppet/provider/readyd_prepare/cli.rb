# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_prepare).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd prepare`.'

  # It prepares while Puppet reads the state, so that having nothing to note is no change.
  def state
    wanted = declared.deployment(role) || refuse("there is no readyd_begin for #{role}, so nothing tells when it changes")
    wanted = wanted.resolve if wanted.respond_to?(:resolve) && resource[:hold]
    now = cli.run('status', role).json
    # On a new node, this run has yet to bring the agent or the role.
    return :prepared unless now.is_a?(Hash) && now.key?('state') && wanted.is_a?(String) && now['deployment'] != wanted

    @wanted = wanted
    resource.noop? || resource[:hold] || prepare ? :unprepared : :prepared
  rescue PuppetX::Readyd::Cli::Missing => e
    raise if e.is_a?(PuppetX::Readyd::Cli::TooOld) && resource[:hold]

    :prepared
  end

  def state=(_prepared)
    return unless resource[:hold]

    result = cli.run('prepare', role, deployment: @wanted, as: self.class::HOLDER, timeout: resource[:timeout])
    return if result.success?

    # Exit code 2 is a rejected configuration, and its text may quote a secret of the file on disk.
    refuse(result.code == 2 ? "#{role} was not taken out of service; `readyd prepare #{role}` on the node says why" : result.complaint)
  end

  private

  # A refusal fails nothing, as this run may be the one that mends the configuration.
  def prepare
    result = cli.run('prepare', role, deployment: @wanted)
    resource.warning("readyd prepare #{role} exited with #{result.code}, so probes count from the begin") unless result.success?
    result.success?
  end
end
