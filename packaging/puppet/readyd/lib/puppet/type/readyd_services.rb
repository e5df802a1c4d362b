# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_services) do
  helpers = PuppetX::Readyd::TypeHelpers
  extend helpers

  @doc = <<~DOC
    Private: ends the run by making a role of the services that should be running,
    and waiting for it. Passing is not a change.
  DOC

  newparam(:name, namevar: true) { desc 'Always `readyd`.' }
  flag_param :verify, 'If false, it only removes the role.'
  text_param :path, helpers::TEXT, "The role's drop-in."
  text_param :ignore, helpers::TEXT, 'Patterns of the titles or names to leave out.', list: true
  text_param :settle, helpers::DURATION, "The role's settle."
  text_param :timeout, helpers::DURATION, "The role's deadline."
  agent_params

  newparam(:pidfiles) do
    desc 'Pidfiles, by title or name.'
    defaultto({})
  end

  newproperty(:state) do
    desc 'Always `verified`.'
    newvalues :verified
    defaultto :verified

    def change_to_s(*)
      provider.summary
    end
  end

  comes_after { |declared, _resource| declared.agent }
end
