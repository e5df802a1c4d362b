# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_begin) do
  helpers = PuppetX::Readyd::TypeHelpers
  extend helpers

  @doc = <<~DOC
    Tells the agent that a deployment has been applied to a role, if it does not
    know yet. On refresh it begins the same deployment again, which clears marks.

    It comes after all that does not depend on it, and brings a `readyd_prepare`
    and a `readyd_wait`.

        readyd_begin { 'web': deployment => '1.4.2', subscribe => Service['shop'] }
  DOC

  text_param :role, helpers::NAME, 'The role.', namevar: true
  text_param :deadline, helpers::DURATION, "How long this deployment may take to become ready, if not the role's own."
  text_param :trial, helpers::DURATION, "This deployment's trial, if not the role's own."
  text_param :accept, helpers::TEXT, 'The signals whose change is meant.', list: true
  flag_param(:wait, 'Whether to add a gate, if the catalog has none for the role.').defaultto(true)
  agent_params

  newproperty(:deployment) do
    desc 'The deployment id.'
    helpers.restrict(self, helpers::DEPLOYMENT)

    def change_to_s(was, now)
      return "put back into service on #{now}" if was == :held

      was == :absent ? "began #{now}" : "began #{now}, after #{was}"
    end
  end

  validate do
    raise ArgumentError, 'deployment is missing; is a variable unset?' unless should(:deployment)
  end

  comes_after do |declared, resource|
    declared.agent + declared.services([resource[:role]]) + [declared.prepare(resource[:role])].compact
  end

  def refresh
    provider.start_over
  end
end
