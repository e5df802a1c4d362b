# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_mark) do
  helpers = PuppetX::Readyd::TypeHelpers
  extend helpers

  @doc = <<~DOC
    Sets a mark probe, once in each deployment. Make it require the work that it
    stands for. It comes after the agent and the role's `readyd_begin`.

        readyd_mark { 'web/schema': require => Exec['migrate'] }
  DOC

  newparam(:name, namevar: true) { desc '`ROLE/PROBE`, unless both are given as parameters.' }
  text_param(:role, helpers::NAME, 'The role.').defaultto { @resource[:name][%r{\A([^/]*)/}, 1] }
  text_param(:probe, helpers::NAME, 'The mark probe.').defaultto { @resource[:name].sub(%r{\A[^/]*/}, '') }
  text_param :deployment, helpers::DEPLOYMENT, "Fail if another one is current. Defaults to the role's `readyd_begin`."
  agent_params

  newproperty(:state) do
    desc 'Always `marked`.'
    newvalues :marked
    defaultto :marked

    def change_to_s(*)
      'marked'
    end
  end

  validate do
    raise ArgumentError, "the mark belongs to no role; title it 'ROLE/#{self[:name]}', or set role" unless self[:role]
  end

  comes_after { |declared, resource| declared.agent + declared.begins([resource[:role]]) }
end
