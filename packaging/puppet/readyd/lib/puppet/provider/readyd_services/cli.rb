# frozen_string_literal: true

require_relative '../readyd'
require_relative '../../../puppet_x/readyd/verdict'

Puppet::Type.type(:readyd_services).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd services`.'

  include PuppetX::Readyd::Verdict

  # The work is done while Puppet reads the state, so that passing is no change.
  def state
    @complaints = []
    return prepare if resource[:prepare]

    @complaints = misnamed.map { |name| "readyd::compare names #{name}, which is no service with ensure => running that readyd can see" }
    changed = verify if !services.empty? || File.exist?(resource[:path])
    return :not_verified unless @complaints.empty?

    changed ? :outdated : :verified
  rescue PuppetX::Readyd::Cli::Missing
    raise unless resource.noop? || resource[:prepare]

    resource[:prepare] ? :verified : :outdated
  end

  def state=(_verified)
    refuse(@complaints.join("\n")) unless @complaints.empty?
  end

  def summary
    services.empty? ? 'now watches no service' : "now watches #{services.map { |service| service[:name] }.join(', ')}"
  end

  private

  # A refusal fails nothing, as this run may be the one that brings the agent or mends the configuration.
  def prepare
    return :verified if resource.noop? || cli.run('status').no_answer?

    result = run(services.select { |service| compared?(service) && due?(service) }.filter_map { |service| entry(service) }, prepare: true)
    resource.warning("readyd services --prepare exited with #{result.code}, so a change is compared with nothing") unless result.success?
    :verified
  end

  # Returns whether the roles changed.
  def verify
    seen, unseen = services.partition { |service| entry(service) }
    result = run(seen.map { |service| entry(service) }, prune: true, trial: resource[:trial], accept: resource[:accept])
    answer = result.json || refuse(result.complaint)
    answer['services'].each { |word| take(seen.find { |service| unit(service) == word['name'] }, word) }
    unless resource.noop?
      unseen.select { |service| due?(service) }.each { |service| ask_provider(service) }
      await_fact { |roles| answer['services'].all? { |word| (roles.dig("role_#{word['role']}", 'state') == 'ready') == word['ok'] } }
      resource.notice("verified the services that should be running: #{services.count { |service| due?(service) }}") if @complaints.empty?
    end
    answer['changed']
  end

  def run(list, **flags)
    folder = File.dirname(File.expand_path('..', resource[:path]))
    cli.run('services', '-', input: JSON.generate(list), as: self.class::HOLDER, config: folder, owner: declared.config[:owner],
                             settle: resource[:settle], timeout: resource[:timeout], dry_run: resource.noop?, **flags)
  end

  def take(service, word)
    word['notes'].each { |note| resource.notice("#{service.ref} #{note}") }
    return if word['ok']

    @complaints << "#{service.ref} #{word['message']}"
    resource.warning(@complaints.last) if resource.noop?
  end

  def ask_provider(service)
    running = service.provider.status == :running
    word = { 'ok' => running, 'message' => "is stopped, says Puppet's provider", 'notes' => [] }
    word['notes'] << "has only the word of Puppet's #{service.provider.class.name} provider; a pidfile would add proof" if running
    take(service, word)
  rescue Puppet::Error => e
    @complaints << "#{service.ref} could not be checked: #{e.message}"
  end

  def services
    @services ||= declared.running_services.select { |service| wanted?(service) }.uniq { |service| unit(service) }
  end

  def wanted?(service)
    compared?(service) || (resource[:verify] && !named?(service, resource[:ignore]))
  end

  # A pattern may stand for services that only some nodes have.
  def misnamed
    visible = services.select { |service| entry(service) }
    Array(resource[:compare]).reject { |name| name.include?('*') || visible.any? { |service| named?(service, name) } }
  end

  # What readyd is told of a service, or nil if only Puppet's provider can look at it.
  def entry(service)
    pidfile = resource[:pidfiles].values_at(service.title, service[:name]).compact.first
    evidence = evidence(service, pidfile) or return
    outcome = outcomes[service.ref]
    started = outcome&.events&.any? { |event| event.property == 'ensure' && event.status != 'failure' }
    { name: service[:name], started: started, restarted: outcome&.restarted, skip: !due?(service), compare: compared?(service),
      pidfile: pidfile, **evidence }.compact
  end

  def evidence(service, pidfile)
    manager = service.provider.class.name
    script = service.provider.respond_to?(:initscript)
    return { status: service[:status] } if service[:status]
    return {} if manager == :systemd || (script && File.directory?('/run/systemd/system'))
    return { script: init_script(service) } if script && service[:hasstatus].to_s == 'true'

    { probe: { type: 'process' } } if pidfile
  end

  def init_script(service)
    service.provider.initscript
  rescue Puppet::Error
    nil # readyd says that it is missing
  end

  # One that a tag or schedule leaves out is not this run's to judge. One that a failure has left out is.
  def due?(service)
    return false if service.noop? && !resource.noop?

    outcome = outcomes[service.ref]
    return !outcome.skipped || outcome.dependency_failed? if outcome

    tags = PuppetX::Readyd::Order.run_tags
    tags.empty? || service.tagged?(*tags)
  end

  def compared?(service)
    named?(service, resource[:compare])
  end

  def named?(service, patterns)
    Array(patterns).product([service.title, service[:name], unit(service)]).any? { |pattern, name| File.fnmatch?(pattern, name) }
  end

  def unit(service)
    service[:name].delete_suffix('.service')
  end
end
