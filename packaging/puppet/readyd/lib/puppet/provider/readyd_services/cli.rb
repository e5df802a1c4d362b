# frozen_string_literal: true

require 'time'
require_relative '../readyd'
require_relative '../../../puppet_x/readyd/drop_in'
require_relative '../../../puppet_x/readyd/verdict'
require_relative '../../../puppet_x/readyd/watched_service'

Puppet::Type.type(:readyd_services).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd config install` or `remove`, `readyd begin` and `readyd wait`.'

  include PuppetX::Readyd::DropIn
  include PuppetX::Readyd::Verdict

  attr_reader :summary

  # The work is done while Puppet reads the state, so that passing is no change.
  def state
    changed = write_role
    @complaints = resource[:verify] && !resource.noop? ? verify(changed) : []
    return :not_verified unless @complaints.empty?

    changed ? :outdated : :verified
  rescue PuppetX::Readyd::Cli::Missing
    resource.noop? ? :outdated : raise
  end

  def state=(_verified)
    refuse(@complaints.join("\n")) unless @complaints.empty?
  end

  private

  def role
    'puppet_services'
  end

  def services
    @services ||= (resource[:verify] ? declared.all(:service) : []).select { |service| due?(service) }.map do |service|
      pidfile = resource[:pidfiles].values_at(service.title, service[:name]).compact.first
      PuppetX::Readyd::WatchedService.new(service, pidfile, memory[:pidfiles] ||= {})
    end.uniq(&:name)
  end

  def probed
    services.select(&:probe)
  end

  # One that a tag or schedule has left out is not this run's to judge. One that a failure has is.
  def due?(service)
    outcome = outcomes[service.ref]
    names = [service.title, service[:name], service[:name].delete_suffix('.service')]
    return false if service.should(:ensure) != :running || !service.provider || service.tags.include?('readyd_agent')
    return false if (service.noop? && !resource.noop?) || (outcome&.skipped && !outcome.dependency_failed?)

    Array(resource[:ignore]).product(names).none? { |pattern, name| File.fnmatch?(pattern, name) }
  end

  # Returns whether the role changed. Between runs its probes are rare, since each may be a script.
  def write_role
    return false if probed.empty? && !File.exist?(resource[:path])

    tables = probed.to_h { |service| ["role.#{role}.probe.#{service.probe_name}", service.probe.merge('interval' => 60, 'timeout' => 30)] }
    tables["role.#{role}"] = { 'settle' => sum(resource[:settle]), 'deadline' => sum(resource[:timeout]), 'flap_limit' => 0 }
    answer = probed.empty? ? remove : install(PuppetX::Readyd::Document.new(tables))
    @summary = probed.empty? ? "removed the role #{role}" : "the role #{role} now watches #{probed.map(&:name).join(', ')}"
    answer['changed']
  end

  # Returns what is wrong.
  def verify(changed)
    result = wait(changed) unless probed.empty?
    statement = awaited(result) if result
    down = causes(statement)
    tell_of_witnesses(services - down.keys)
    complaints = down.map { |service, cause| "#{service.resource.ref} #{history(service)}: #{cause}" }
    remember(down) if statement || probed.empty?
    if result && !result.success?
      [verdict(statement), *(failing(statement).empty? ? result.complaint : nil), *complaints].compact
    else
      resource.notice("verified the services that should be running: #{services.size}") if complaints.empty?
      complaints
    end
  end

  # A service that has just been started must outlast the settle, which only a begin demands.
  def wait(changed)
    status
    run!('begin', role, deployment: Time.now.utc.iso8601) if changed || probed.any? { |service| started?(service) }
    cli.run('wait', role, timeout: sum(resource[:timeout], resource[:settle], '10s'))
  end

  # Maps each service that is not known to be up to the cause.
  def causes(statement)
    failed = failing(statement).to_h { |probe| probe.values_at('name', 'cause') }
    @unknown = failing(statement).reject { |probe| probe['result'] == 'fail' }.map { |probe| probe['name'] }
    services.to_h do |service|
      [service, service.probe ? failed[service.probe_name] : ("Puppet's provider finds it stopped" unless running?(service))]
    end.compact
  end

  def history(service)
    return 'could not be checked' if @unknown.include?(service.probe_name)
    return 'never came up, though Puppet started it' if started?(service)

    # The second is a service that Puppet found running earlier in this run.
    outcome = outcomes[service.resource.ref]
    was_up = seen_up.include?(service.name) || (outcome && !outcome.skipped && !outcome.failed && !running?(service))
    was_up ? 'was up, and was stopped since' : 'never came up'
  end

  def started?(service)
    outcome = outcomes[service.resource.ref]
    outcome && (outcome.restarted || outcome.events.any? { |event| event.property == 'ensure' && event.status == 'success' })
  end

  def running?(service)
    service.resource.provider.status == :running
  rescue Puppet::Error
    false
  end

  # Puppet keeps this between runs, in its state file.
  def memory
    Puppet::Util::Storage.cache(resource)
  end

  # The services that a run has seen up since Puppet last started them.
  def seen_up
    Array(memory[:seen_up])
  end

  def remember(down)
    kept = services.select { |service| !down.key?(service) || (seen_up.include?(service.name) && !started?(service)) }
    memory[:seen_up] = kept.map(&:name)
  end

  def tell_of_witnesses(running)
    running.select(&:sole_witness).group_by(&:sole_witness).each do |witness, unseen|
      resource.notice("there is only the word of #{witness} for #{unseen.map(&:name).join(', ')}; readyd::verify_pidfiles can add proof")
    end
  end
end
