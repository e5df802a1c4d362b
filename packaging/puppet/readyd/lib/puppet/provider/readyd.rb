# frozen_string_literal: true

require_relative '../../puppet_x/readyd/cli'
require_relative '../../puppet_x/readyd/declared'
require_relative '../../puppet_x/readyd/document'

# The parent of the module's providers. They declare no commands, because Puppet
# would then fail a --noop run on a node that does not have readyd yet.
class Puppet::Provider::Readyd < Puppet::Provider
  # An init script may return before the agent has opened its socket.
  STARTUP_SECONDS = 30
  # The name under which the module holds a role. It lifts no other holder's hold.
  HOLDER = 'puppet'

  private

  def declared
    @declared ||= PuppetX::Readyd::Declared.new(resource.catalog || Puppet::Resource::Catalog.new)
  end

  def document
    @document ||= PuppetX::Readyd::Document.new(declared.tables)
  end

  # How each resource has fared so far in this run, by reference. Puppet hands a
  # provider no transaction, but the run's report is where the log goes.
  def outcomes
    Puppet::Util::Log.destinations.keys.grep(Puppet::Transaction::Report).last&.resource_statuses || {}
  end

  # Reports likely mistakes.
  def doubt(sentences)
    return if sentences.empty?

    strict = declared.config.nil? || declared.config[:strict]
    refuse("#{sentences.join("\n")}\nnothing was changed; with readyd::strict false, this is only a warning") if strict
    sentences.each { |sentence| resource.warning(sentence) }
  end

  def cli
    config = declared.config || {}
    @cli ||= PuppetX::Readyd::Cli.new(binary: resource[:binary] || config[:binary], socket: resource[:socket] || config[:socket])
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
    result = nil
    poll(resource.noop? ? 0 : STARTUP_SECONDS) { !(result = cli.run('status', role)).no_answer? }
    result
  end

  def role
    resource[:role]
  end

  def poll(seconds)
    deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + seconds
    sleep 0.1 until yield || Process.clock_gettime(Process::CLOCK_MONOTONIC) >= deadline
  end

  def run!(command, *arguments, **flags)
    result = cli.run(command, *arguments, **flags)
    result.success? ? result.json : refuse(result.complaint)
  end

  def refuse(message)
    raise Puppet::Error, document.redact(message)
  end
end
