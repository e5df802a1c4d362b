# frozen_string_literal: true

require_relative '../readyd'
require_relative '../../../puppet_x/readyd/stray_roles'

Puppet::Type.type(:readyd_config).provide(:cli, parent: Puppet::Provider::Readyd) do
  desc 'Runs `readyd config install`.'

  attr_reader :summary

  # Only installing, which may be repeated, tells whether the agent had loaded the file.
  def state
    unset = (document.unset | Array(resource[:unset])).map { |key| "#{key} is undef, and so is left out; is a variable unset?" }
    doubt(PuppetX::Readyd::StrayRoles.in(declared) + unset)
    answer = install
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

  private

  # Under --noop it only validates and compares.
  def install
    folder, name = File.split(File.expand_path(resource[:path]))
    comment = 'Managed by Puppet. Changes here are lost; add a file beside this one instead.'
    result = cli.run('config install', name, input: document.json, config: File.dirname(folder), comment: comment,
                                             owner: resource[:owner], dry_run: resource.noop?)
    answer = result.json || refuse(result.complaint)
    return answer if answer['outcome'] == 'done'

    refusals = {
      'invalid' => 'the configuration is not valid, and nothing was changed',
      'rejected' => 'the agent did not take the configuration'
    }
    refuse("#{refusals.fetch(answer['outcome'], 'the configuration could not be changed')}:\n#{answer['errors'].join("\n")}")
  end

  # Names what changed, as in "changed role.web (grace, settle)". An answer holds no values.
  def describe(answer)
    settings = answer['settings'].transform_values do |keys|
      keys.map { |key| key.rpartition('.') }.group_by(&:first).map { |table, parts| "#{table} (#{parts.map(&:last).join(', ')})" }
    end
    changes = answer['file'] == 'unchanged' ? answer['roles'].transform_keys { |verb| "the agent #{verb}" } : settings
    parts = changes.reject { |_, names| Array(names).empty? }.map { |verb, names| "#{verb} #{names.join(', ')}" }
    parts.empty? ? "#{answer['file']} #{answer['path']}" : parts.join('; ')
  end
end
