# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_mark).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd mark`, or `readyd status` under --noop.'

  # Only marking, which may be repeated, tells for certain whether the mark was
  # set: the probe's result may be negated, or not in yet.
  def state
    now = statement
    marked = resource.noop? ? looks_marked?(now) : !mark['changed']
    marked ? :marked : :unmarked
  end

  # Reading the state has set the mark.
  def state=(_marked); end

  private

  def mark
    run!('mark', resource[:role], resource[:probe], deployment: wanted_deployment)
  end

  def looks_marked?(now)
    return false if wanted_deployment && wanted_deployment != now['deployment']

    now.fetch('probes', []).any? { |probe| probe.values_at('name', 'type', 'result') == [resource[:probe], 'mark', 'pass'] }
  end
end
