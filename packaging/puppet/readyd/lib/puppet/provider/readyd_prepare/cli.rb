# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_prepare).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd prepare`, and `readyd hold --wait`.'

  # It prepares while Puppet reads the state, so that having nothing to note is no change.
  def state
    wanted = declared.deployment(role) || refuse("there is no readyd_begin for #{role}, so nothing tells when it changes")
    wanted = wanted.resolve if wanted.respond_to?(:resolve) && resource[:hold]
    @before = cli.run('status', role).json
    # On a new node, this run has yet to bring the agent or the role.
    return :prepared unless @before.is_a?(Hash) && @before.key?('state') && wanted.is_a?(String) && @before['deployment'] != wanted

    resource.noop? || prepare || resource[:hold] ? :unprepared : :prepared
  rescue PuppetX::Readyd::Cli::Missing => e
    raise if e.is_a?(PuppetX::Readyd::Cli::TooOld) && resource[:hold]

    :prepared
  end

  # Giving an operator's hold again as it stands keeps it theirs. A drain has let its traffic leave.
  def state=(_prepared)
    hold = @before['hold'] || self.class::HOLD
    run!('hold', role, why: hold['why'], wait: true) if resource[:hold] && hold['by'] == 'hold'
  end

  private

  # A refusal fails nothing, as this run may be the one that mends the configuration.
  # Its text is left out, since it may quote a secret of the file on disk.
  def prepare
    result = cli.run('prepare', role)
    resource.warning("readyd prepare #{role} exited with #{result.code}, so probes count from the begin") unless result.success?
    result.success?
  end
end
