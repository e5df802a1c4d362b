# frozen_string_literal: true

require 'json'

module PuppetX
  module Readyd
    # Takes the verdict of a wait into the run's report and facts. A provider includes it.
    module Verdict
      FACT_SECONDS = 5

      private

      # The statement that a wait on this node ended with, or nil. It returns once
      # the fact has caught up, so that resubmit_facts sends this run's verdict.
      def awaited(result)
        statement = result.json&.dig('roles', 0, 'nodes', 0, 'statement')
        folder = declared.tables.dig('report.puppet_fact', 'dir')
        poll(FACT_SECONDS) { reported_sequence(folder) >= statement['sequence'] } if statement && folder
        statement
      end

      def reported_sequence(folder)
        JSON.parse(File.read("#{folder}/readyd.json", encoding: Encoding::UTF_8)).dig('readyd', 'roles', "role_#{role}", 'sequence') || 0
      rescue SystemCallError, JSON::ParserError
        0
      end

      # For example "web is failed (never_ready) on deployment 1.4.2".
      def verdict(statement)
        return unless statement

        state, reason, deployment = statement.values_at('state', 'reason', 'deployment').map(&:to_s)
        "#{role} is #{state}#{" (#{reason})" unless reason.empty?}#{" on deployment #{deployment}" unless deployment.empty?}"
      end

      def failing(statement)
        Array(statement&.[]('probes')).reject { |probe| probe['optional'] || probe['result'] == 'pass' }
      end
    end
  end
end
