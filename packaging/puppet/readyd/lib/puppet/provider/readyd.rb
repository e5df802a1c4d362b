# frozen_string_literal: true

require_relative '../../puppet_x/readyd/cli'
require_relative '../../puppet_x/readyd/declared'
require_relative '../../puppet_x/readyd/drop_in'

# The parent of the module's providers. They declare no commands, because Puppet
# would then fail a --noop run on a node that does not have readyd yet.
class Puppet::Provider::Readyd < Puppet::Provider
  # An init script may return before the agent has opened its socket.
  STARTUP_SECONDS = 30

  private

  def declared
    @declared ||= PuppetX::Readyd::Declared.new(resource.catalog || Puppet::Resource::Catalog.new)
  end

  def drop_in
    @drop_in ||= PuppetX::Readyd::DropIn.new(declared.tables)
  end

  def cli
    config = declared.config || {}
    PuppetX::Readyd::Cli.new(binary: resource[:binary] || config[:binary], socket: resource[:socket] || config[:socket])
  end

  # The deployment that a mark or gate is about, or nil for any.
  def wanted_deployment
    resource[:deployment] || declared.deployment(resource[:role])
  end

  # The role's statement. It is empty for a role that the agent does not have,
  # which a begin may yet load, and under --noop also where there is no agent.
  def statement
    result = status
    return result.json if result.json.is_a?(Hash) && result.json.key?('state')

    resource.noop? || result.code == 2 ? {} : refuse(result.complaint)
  rescue PuppetX::Readyd::Cli::Missing
    resource.noop? ? {} : raise
  end

  def status
    deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + (resource.noop? ? 0 : STARTUP_SECONDS)
    loop do
      result = cli.run('status', resource[:role])
      return result unless result.agent_absent? && Process.clock_gettime(Process::CLOCK_MONOTONIC) < deadline

      sleep 0.2
    end
  end

  def run!(command, *arguments, **flags)
    result = cli.run(command, *arguments, **flags)
    result.success? ? result.json : refuse(result.complaint)
  end

  def refuse(message)
    path = declared.config&.[](:path)
    # readyd spells the path without doubled slashes.
    raise Puppet::Error, path ? drop_in.redact_mistakes(message, File.expand_path(path)) : message
  end
end
