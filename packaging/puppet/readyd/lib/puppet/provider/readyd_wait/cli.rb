# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_wait).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd wait`, or `readyd status` under --noop.'

  # The waiting happens while Puppet reads the state, so that passing is no change.
  def state
    @result = resource.noop? ? cli.run('status', resource[:role], **goal) : cli.run('wait', resource[:role], **goal, **patience)
    @result.success? ? :ready : :not_ready
  rescue PuppetX::Readyd::Cli::Missing
    resource.noop? ? :not_ready : raise
  end

  def state=(_ready)
    refuse([@result.complaint, *other_causes].join("\n"))
  end

  private

  # readyd's error names one probe, and the report is often all that an operator has.
  def other_causes
    probes = @result.json&.dig('roles', 0, 'nodes', 0, 'statement', 'probes') unless resource.remote?
    causes = Array(probes).reject { |probe| probe['optional'] || probe['result'] == 'pass' }
                          .map { |probe| "probe #{probe['name']}: #{probe['cause']}" }
    causes.reject { |cause| @result.complaint.include?(cause) }
  end

  def goal
    names = %i[nodes_file count agree trust insecure token_file tls tls_ca tls_cert tls_key tls_server_name tls_insecure]
    { deployment: wanted_deployment, node: resource[:nodes], **names.to_h { |name| [name, resource[name]] } }
  end

  def patience
    { timeout: resource[:timeout], max_age: resource[:max_age], fail_fast: resource[:fail_fast] }
  end
end
