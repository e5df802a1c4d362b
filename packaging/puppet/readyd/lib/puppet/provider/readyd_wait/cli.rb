# frozen_string_literal: true

require_relative '../readyd'
require_relative '../../../puppet_x/readyd/verdict'

Puppet::Type.type(:readyd_wait).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd wait`, or `readyd status` under --noop.'

  include PuppetX::Readyd::Verdict

  # The gates on this node that have passed in this run.
  def self.passed
    @passed ||= []
  end

  # Puppet calls this when the last resource is done.
  def self.post_resource_eval
    passed.shift.reconsider until passed.empty?
  end

  # The waiting happens while Puppet reads the state, so that passing is no change.
  def state
    return cli.run('status', role, **goal).success? ? :ready : :not_ready if resource.noop?
    return :ready if left_for_a_later_run?
    return :not_ready unless wait

    @earlier = outcomes.keys
    self.class.passed << self unless resource.remote?
    :ready
  rescue PuppetX::Readyd::Cli::Missing
    resource.noop? ? :not_ready : raise
  end

  def state=(_ready)
    # The role may be ready on another deployment, which is no way to open an error.
    headline = verdict(@statement) unless @statement&.[]('state') == 'ready'
    refuse([headline, @result.complaint, *other_causes].compact.join("\n"))
  end

  # What another gate held up may have changed the role since this one passed.
  def reconsider
    later = outcomes.select { |_, outcome| (outcome.changed || outcome.restarted) && outcome.resource_type != 'Whit' }.keys - @earlier
    later -= PuppetX::Readyd::Order.dependents(resource.catalog.relationship_graph, resource).map(&:ref)
    later.reject! { |ref| ref.start_with?('Readyd_', 'Notify[') }
    self.state = :ready unless later.empty? || wait
  rescue Puppet::Error, PuppetX::Readyd::Cli::Missing => e
    message = "the gate had passed, but then #{later.join(', ')} changed: #{e.message}"
    resource.err(message)
    outcomes[resource.ref].fail_with_event(message)
  end

  private

  # Only the gate that a begin has brought lets a role stay pending, and only for a mark that this run does not set.
  def left_for_a_later_run?
    return false unless resource[:implied]

    now = statement
    marks = failing(now).select { |probe| probe['type'] == 'mark' }.map { |probe| probe['name'] }
    return false if now['state'] != 'pending' || (marks - declared.marks([role]).map { |mark| mark[:probe] }).empty?

    warn_of(now)
    true
  end

  def wait
    @result = cli.run('wait', role, **goal, **limits)
    @statement = awaited(@result) unless resource.remote?
    resource.notice(verdict(@statement) || "#{role} is ready on the nodes asked") if @result.success?
    @result.success?
  end

  # readyd's error names one probe, and the report is often all that an operator has.
  def other_causes
    causes = failing(@statement).map { |probe| "probe #{probe['name']}: #{probe['cause']}" }
    causes.reject { |cause| @result.complaint.include?(cause) }
  end

  def goal
    names = %i[nodes_file count agree trust match_names insecure token_file tls tls_ca tls_cert tls_key tls_server_name tls_insecure]
    { deployment: wanted_deployment, node: resource[:nodes], **names.to_h { |name| [name, resource[name]] } }
  end

  def limits
    { timeout: resource[:timeout], max_age: resource[:max_age], fail_fast: resource[:fail_fast] }
  end
end
