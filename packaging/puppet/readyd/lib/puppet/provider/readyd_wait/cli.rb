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
    refuse(@result.complaint)
  end

  private

  def goal
    names = %i[max_age nodes_file count agree trust insecure token_file tls tls_ca tls_cert tls_key tls_server_name tls_insecure]
    { deployment: wanted_deployment, node: resource[:nodes], **names.to_h { |name| [name, resource[name]] } }
  end

  def patience
    { timeout: resource[:timeout], fail_fast: resource[:fail_fast] }
  end
end
