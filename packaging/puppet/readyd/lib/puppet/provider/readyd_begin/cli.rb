# frozen_string_literal: true

require_relative '../readyd'

Puppet::Type.type(:readyd_begin).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd begin`.'

  def deployment
    now = statement
    id = now['deployment'].to_s
    @held = now['hold'] == self.class::HOLD
    # An earlier run was killed after its begin, or the deployment was called off.
    release if id == resource.should(:deployment) && !resource.noop?
    id.empty? ? :absent : id
  end

  def deployment=(_id)
    start(if_new: true)
  end

  def start_over
    start(if_new: false) unless @started
  end

  private

  def start(if_new:)
    @started = true
    doubt(failures.map { |failed| "#{failed} has failed, and may be part of this deployment; if so, make the begin require it" })
    run!('begin', role, deployment: resource.should(:deployment), deadline: resource[:deadline], if_new: if_new)
    release
  end

  # A failure that this resource depends on would have skipped it.
  def failures
    outcomes.select { |ref, outcome| (outcome.failed || outcome.failed_to_restart) && !ref.start_with?('Readyd_') }.keys
  end

  def release
    return unless @held

    @held = false
    run!('release', role)
    resource.notice("put #{role} back into service")
  end
end
