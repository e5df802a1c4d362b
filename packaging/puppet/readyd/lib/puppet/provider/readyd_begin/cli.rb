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
    doubt(failures.map { |failure| "#{failure}, and may be part of this deployment; if so, make the begin require it" })
    run!('begin', role, deployment: resource.should(:deployment), deadline: resource[:deadline], if_new: if_new)
    release
  end

  # A failure that this resource depends on would have skipped it. Another role's gate counts only by the changes that it held up.
  def failures
    failed = outcomes.select { |ref, outcome| (outcome.failed || outcome.failed_to_restart) && !ref.start_with?('Readyd_') }
    return failed.keys.map { |ref| "#{ref} has failed" } unless failed.empty?

    changes = PuppetX::Readyd::Order::DEPLOYING.flat_map { |type| declared.all(type) }.map(&:ref)
    changes.select { |ref| outcomes[ref]&.dependency_failed? }.map { |ref| "#{ref} was skipped" }
  end

  def release
    return unless @held

    @held = false
    run!('release', role)
    resource.notice("put #{role} back into service")
  end
end
