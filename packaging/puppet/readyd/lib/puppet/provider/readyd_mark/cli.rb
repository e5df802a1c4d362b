# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_mark).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd mark`.'

  def state
    now = statement
    return :unmarked if wanted_deployment && wanted_deployment != now['deployment']

    probe = now.fetch('probes', []).find { |candidate| candidate['name'] == resource[:probe] }
    probe&.values_at('type', 'result') == %w[mark pass] ? :marked : :unmarked
  end

  def state=(_marked)
    run!('mark', resource[:role], resource[:probe], deployment: wanted_deployment)
  end
end
