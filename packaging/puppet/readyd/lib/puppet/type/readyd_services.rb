# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_services) do
  helpers = PuppetX::Readyd::TypeHelpers
  extend helpers

  @doc = 'Private: ends the run by verifying the services that should be running. Passing is not a change.'

  newparam(:name, namevar: true) { desc 'A label.' }
  flag_param :verify, 'If false, only the services to compare are verified.'
  flag_param :prepare, 'This one starts the run instead, by noting how the services to compare stand.'
  text_param :path, helpers::TEXT, "The drop-in of the services' roles."
  text_param :ignore, helpers::TEXT, 'Patterns of the titles or names to leave out.', list: true
  text_param :compare, helpers::TEXT, 'Patterns of those whose changes are compared.', list: true
  text_param :accept, helpers::TEXT, 'The signals whose change is meant.', list: true
  text_param :trial, helpers::DURATION, 'How long a change is compared.'
  text_param :settle, helpers::DURATION, 'How long a service must stay up after a start.'
  text_param :timeout, helpers::DURATION, 'How long it has to come up.'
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

  comes_after { |declared, resource| resource[:prepare] ? [] : declared.agent }
end
