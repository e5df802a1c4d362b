# frozen_string_literal: true

require 'json'
require 'open3'

module PuppetX
  module Readyd
    # Runs the readyd program, with no shell in between. The tasks use it too, so
    # it needs nothing from Puppet.
    class Cli
      # The program cannot be run.
      class Missing < StandardError; end

      # The program lacks a command that the module needs.
      class TooOld < Missing; end

      # How a command ended. The code is nil if a signal ended it.
      Result = Struct.new(:code, :stdout, :stderr) do
        def success?
          code&.zero?
        end

        def no_answer?
          code == 4
        end

        def json
          JSON.parse(stdout)
        rescue JSON::ParserError
          nil
        end

        # The closing error, without the progress lines before it.
        def complaint
          message = stderr.split(/^readyd: /).last.to_s.strip
          return message unless message.empty?

          code ? "readyd exited with #{code}" : 'readyd was killed'
        end
      end

      def initialize(binary: nil, socket: nil)
        @binary = binary || 'readyd'
        @socket = socket
      end

      # Each flag is left out if nil or false, and repeated if a list.
      def run(command, *arguments, input: '', **flags)
        words = { socket: @socket, json: true, **flags }.flat_map do |name, values|
          flag = "--#{name.to_s.tr('_', '-')}"
          [values].flatten.select(&:itself).map { |value| value == true ? flag : "#{flag}=#{value}" }
        end
        stdout, stderr, status = Open3.capture3(@binary, *command.split, *words, '--', *arguments, stdin_data: input, binmode: true)
        Result.new(status.exitstatus, utf8(stdout), utf8(stderr)).tap { |result| check_age(command) if result.code == 2 && !result.json }
      rescue Errno::ENOENT, Errno::EACCES => e
        raise Missing, "cannot run readyd (#{e.message}); install it, or set binary to its path"
      end

      private

      # The first release lists no commands.
      def check_age(command)
        about = run('version').json if %w[config prepare].include?(command.split.first)
        return if !about.is_a?(Hash) || Array(about['commands']).include?(command.split.first)

        raise TooOld, "readyd #{about['version']} is too old for this module: it has no `readyd #{command}`. " \
                      'Upgrade it to 0.2.0 or later, as with readyd::package_ensure'
      end

      def utf8(text)
        text.force_encoding(Encoding::UTF_8).scrub
      end
    end
  end
end
