# frozen_string_literal: true

require_relative '../../puppet_x/readyd/type_helpers'

Puppet::Type.newtype(:readyd_table) do
  extend PuppetX::Readyd::TypeHelpers

  @doc = <<~DOC
    Private: one TOML table, which `readyd_config` reads from the catalog. It does
    nothing itself and has no order, so declaring a role never makes a cycle.
  DOC

  text_param :name, [/\A[\w-]+(\.[\w-]+)*\z/, 'write a header such as role.web'], "The table's header.", namevar: true
  flag_param :omit, 'Whether to leave out this table and all below it.'

  newparam(:settings) do
    desc "The table's keys."
    defaultto({})
  end
end
