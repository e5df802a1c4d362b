# frozen_string_literal: true

require_relative '../readyd'
require_relative '../../../puppet_x/readyd/drop_in'
require_relative '../../../puppet_x/readyd/stray_roles'

Puppet::Type.type(:readyd_config).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd config install`.'

  include PuppetX::Readyd::DropIn

  attr_reader :summary

  # Only installing, which may be repeated, tells whether the agent had loaded the file.
  def state
    unset = (document.unset | Array(resource[:unset])).map { |key| "#{key} is undef, and so is left out; is a variable unset?" }
    doubt(PuppetX::Readyd::StrayRoles.in(declared) + unset)
    answer = install(document)
    @summary = describe(answer)
    answer['changed'] ? :outdated : :current
  rescue PuppetX::Readyd::Cli::Missing => e
    raise unless resource.noop?

    # The run that is rehearsed may install or upgrade it.
    @summary = "would hold #{declared.tables.keys.sort.join(', ')}; not validated: #{e.message}"
    :outdated
  end

  # Reading the state has installed the file.
  def state=(_current); end
end
