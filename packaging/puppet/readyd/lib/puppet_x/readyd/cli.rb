# frozen_string_literal: true

require 'json'
require 'open3'

module PuppetX
  module Readyd
    # Runs the readyd program, with no shell in between. The tasks use it too, so
    # it needs nothing from Puppet.
    class Cli
      OLDEST = [0, 3].freeze

      # The program cannot be run.
      class Missing < StandardError; end

      # The program is older than OLDEST.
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

      # Each flag is left out if nil, and repeated if a list.
      def run(command, *arguments, **options)
        check_version
        capture(command, *arguments, **options)
      end

      private

      def capture(command, *arguments, input: '', **flags)
        words = { socket: @socket, json: true, **flags }.flat_map do |name, values|
          # False is the default of every switch but one.
          given = [values].flatten.compact.reject { |value| value == false && name != :match_names }
          given.map { |value| "--#{name.to_s.tr('_', '-')}=#{value}" }
        end
        stdout, stderr, status = Open3.capture3(@binary, *command.split, *words, '--', *arguments, stdin_data: input, binmode: true)
        Result.new(status.exitstatus, utf8(stdout), utf8(stderr))
      rescue Errno::ENOENT, Errno::EACCES => e
        raise Missing, "cannot run readyd (#{e.message}); install it, or set binary to its path"
      end

      def check_version
        @version ||= capture('version').json.to_h['version'].to_s
        release = @version.match(/(\d+)\.(\d+)/)
        return unless release && (release.captures.map(&:to_i) <=> OLDEST).negative?

        raise TooOld, "readyd #{@version} is too old for this module. Upgrade it to 0.3.0 or later, as with readyd::package_ensure"
      end

      def utf8(text)
        text.force_encoding(Encoding::UTF_8).scrub
      end
    end
  end
end
