# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_config) do
  extend PuppetX::Readyd::TypeHelpers

  @doc = <<~DOC
    Private: writes every `readyd_table` of the catalog to one drop-in and puts it
    in force. It fails on every run on which the whole configuration is not valid.
  DOC

  newparam(:name, namevar: true) { desc 'Always `readyd`.' }
  text_param :path, PuppetX::Readyd::TypeHelpers::TEXT, 'The drop-in, in the conf.d of the folder that the agent reads.'
  text_param :owner, PuppetX::Readyd::TypeHelpers::TEXT, 'The only user who can read it.'
  flag_param :strict, 'Whether a likely mistake is an error, and not a warning.'
  text_param :unset, PuppetX::Readyd::TypeHelpers::TEXT, 'Keys that are undef, besides those in the tables.', list: true
  agent_params

  # The value is a word and not the text or its checksum, because Puppet puts values in reports.
  newproperty(:state) do
    desc 'Whether the drop-in is on disk and in force.'
    newvalues :current
    defaultto :current

    def should_to_s(value)
      "'#{value}' (#{provider.summary})"
    end

    def change_to_s(*)
      provider.summary
    end
  end
end
