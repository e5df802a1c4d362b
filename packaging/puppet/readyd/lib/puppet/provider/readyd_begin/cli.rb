# frozen_string_literal: true

require_relative '../readyd'
require_relative '../../../puppet_x/readyd/verdict'

Puppet::Type.type(:readyd_begin).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd begin`.'

  include PuppetX::Readyd::Verdict

  def deployment
    now = statement
    id = now['deployment'].to_s
    # The change that the role was taken out for has been called off, and only a begin brings it back.
    return :held if id == resource.should(:deployment) && now.fetch('holds', []).any? { |hold| hold['by'] == self.class::HOLDER }

    tell_if_ungated(now) if id == resource.should(:deployment)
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
    judging = %i[deadline trial accept].to_h { |name| [name, resource[name]] }
    answer = run!('begin', role, deployment: resource.should(:deployment), if_new: if_new, as: self.class::HOLDER, **judging)
    tell_if_ungated(answer['statement'])
  end

  def tell_if_ungated(now)
    warn_of(now) unless now['state'] == 'ready' || declared.gate(role)
  end

  # A failure that this resource depends on would have skipped it. Another role's gate counts only by the changes that it held up.
  def failures
    failed = outcomes.select { |ref, outcome| (outcome.failed || outcome.failed_to_restart) && !ref.start_with?('Readyd_') }
    return failed.keys.map { |ref| "#{ref} has failed" } unless failed.empty?

    changes = PuppetX::Readyd::Order::DEPLOYING.flat_map { |type| declared.all(type) }.map(&:ref)
    changes.select { |ref| outcomes[ref]&.dependency_failed? }.map { |ref| "#{ref} was skipped" }
  end
end
