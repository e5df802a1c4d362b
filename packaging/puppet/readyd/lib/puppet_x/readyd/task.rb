# frozen_string_literal: true

require_relative 'cli'

module PuppetX
  module Readyd
    # Runs one readyd command as a Bolt task: parameters on stdin, one JSON object on stdout.
    module Task
      KINDS = { 1 => 'failed', 2 => 'usage', 3 => 'pending', 4 => 'no-answer', 5 => 'not-trusted' }.freeze

      module_function

      # The parameters become the flags of the same names. A block may change them first.
      def run(command)
        params = JSON.parse($stdin.read.force_encoding(Encoding::UTF_8), symbolize_names: true)
        check(params)
        yield params if block_given?
        flags = params.reject { |name, _| %i[role binary socket].include?(name) || name.start_with?('_') }
        result = Cli.new(**params.slice(:binary, :socket)).run(command, params[:role], **flags)
        answer = result.json.is_a?(Hash) ? publishable(result.json) : {}
        unless result.success?
          give_up(KINDS.fetch(result.code, 'error'), result.complaint, answer: answer, details: { exit_code: result.code })
        end
        puts JSON.generate(answer)
      rescue JSON::ParserError
        give_up('usage', 'the parameters on standard input are not JSON')
      rescue Cli::Missing => e
        give_up('error', e.message)
      end

      def check(params)
        give_up('usage', 'role is missing') unless params.is_a?(Hash) && params[:role].is_a?(String)
        # With no nodes named, the target would answer in their place.
        give_up('usage', 'nodes is empty; name some, or leave it out') if params[:nodes] == []
      end

      # Script output may hold secrets, and a local statement's JWS covers it.
      def publishable(value)
        case value
        when Array then value.map { |item| publishable(item) }
        when Hash
          value.reject { |key, item| %w[output jws].include?(key) && item.is_a?(String) }.transform_values { |item| publishable(item) }
        else value
        end
      end

      def give_up(kind, message, answer: {}, details: {})
        puts JSON.generate(answer.merge('_error' => { kind: "readyd/#{kind}", msg: message, details: details }))
        exit 1
      end
    end
  end
end
