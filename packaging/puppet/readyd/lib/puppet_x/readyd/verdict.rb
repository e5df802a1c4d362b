# frozen_string_literal: true

require 'json'

module PuppetX
  module Readyd
    # Takes the verdict of a wait into the run's report and facts. A provider includes it.
    module Verdict
      FACT_SECONDS = 5

      private

      # The statement that a wait on this node ended with, or nil.
      def awaited(result)
        statement = result.json&.dig('roles', 0, 'nodes', 0, 'statement')
        await_fact { |roles| roles.dig("role_#{role}", 'sequence').to_i >= statement['sequence'] } if statement
        statement
      end

      # Returns once the block finds that the fact has caught up, so that resubmit_facts sends this run's verdict.
      def await_fact
        folder = declared.tables.dig('report.puppet_fact', 'dir')
        poll(FACT_SECONDS) { yield reported_roles(folder) } if folder
      end

      def reported_roles(folder)
        JSON.parse(File.read("#{folder}/readyd.json", encoding: Encoding::UTF_8)).dig('readyd', 'roles') || {}
      rescue SystemCallError, JSON::ParserError
        {}
      end

      # For example "web is failed (never_ready) on deployment 1.4.2".
      def verdict(statement)
        return unless statement

        state, reason, deployment = statement.values_at('state', 'reason', 'deployment').map(&:to_s)
        "#{role} is #{state}#{" (#{reason})" unless reason.empty?}#{" on deployment #{deployment}" unless deployment.empty?}"
      end

      # For a run that ends before the role is ready, without failing.
      def warn_of(statement)
        resource.warning("#{verdict(statement)}, and this run does not wait for it: #{statement['cause']}")
      end

      def failing(statement)
        Array(statement&.[]('probes')).reject { |probe| probe['optional'] || probe['result'] == 'pass' }
      end
    end
  end
end
