# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_prepare) do
  helpers = PuppetX::Readyd::TypeHelpers
  extend helpers

  @doc = <<~DOC
    Notes how a role stands, if this run is about to begin a new deployment of it.
    Each `readyd_begin` brings one that comes first in the run. Declare it to take
    the role out of service too, or to give it another place.

        readyd_prepare { 'web': hold => true, before => Package['shop'] }
  DOC

  text_param :role, helpers::NAME, 'The role.', namevar: true
  flag_param :hold, 'Whether to take the role out of service until its begin, by a drain if it has a drain table.'
  text_param :timeout, helpers::DURATION, "How long that drain may take, if not the table's own time."
  agent_params

  newproperty(:state) do
    desc 'Always `prepared`.'
    newvalues :prepared
    defaultto :prepared

    def change_to_s(*)
      resource[:hold] ? 'prepared, and out of service' : 'prepared'
    end
  end

  comes_after { [] }
end
