# frozen_string_literal: true

module PuppetX
  module Readyd
    # Changes the drop-in at a resource's `path` with `readyd config`. A provider includes it.
    module DropIn
      COMMENT = 'Managed by Puppet. Changes here are lost; add a file beside this one instead.'
      REFUSALS = {
        'invalid' => 'the configuration is not valid, and nothing was changed',
        'rejected' => 'the agent did not take the configuration'
      }.freeze

      private

      # Both return readyd's answer, and under --noop only validate and compare.
      def install(document)
        configure('install', input: document.json, comment: COMMENT, owner: declared.config[:owner])
      end

      def remove
        configure('remove')
      end

      def configure(command, **flags)
        folder, name = File.split(File.expand_path(resource[:path]))
        result = cli.run("config #{command}", name, config: File.dirname(folder), dry_run: resource.noop?, **flags)
        answer = result.json || refuse(result.complaint)
        return answer if answer['outcome'] == 'done'

        refuse("#{REFUSALS.fetch(answer['outcome'], 'the configuration could not be changed')}:\n#{answer['errors'].join("\n")}")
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
  end
end
