# frozen_string_literal: true

require_relative 'toml'

module PuppetX
  module Readyd
    # The text of the module's drop-in, and what may be said about it in a log.
    class DropIn
      HEADER = '# Managed by Puppet. Changes here are lost; add a file beside this one instead.'
      HIDDEN = '[redacted]'

      # tables maps a header, such as "role.web", to its keys.
      def initialize(tables)
        @lines = [HEADER]
        @secrets = []
        @secret_lines = {}
        tables.sort.each do |header, settings|
          @lines << '' << "[#{header}]"
          settings.sort_by { |key, _| key }.each { |key, value| add(header, key, value) }
        end
      end

      def text
        "#{@lines.join("\n")}\n"
      end

      # Names the tables and keys that differ from an earlier text. It gives no
      # value, since nothing tells which of the earlier ones were secret.
      def changes_from(earlier)
        before = outline(earlier)
        after = outline(text)
        edited = (before.keys & after.keys).filter_map do |header|
          keys = (before[header].keys | after[header].keys).reject { |key| before[header][key] == after[header][key] }
          "#{header} (#{keys.sort.join(', ')})" unless keys.empty?
        end
        { 'added' => after.keys - before.keys, 'changed' => edited, 'removed' => before.keys - after.keys }
      end

      # Takes the Sensitive values out of a message from readyd, which knows this text as path.
      # A mistake may quote just a part of a value, so on a secret's line all of it goes.
      def redact_mistakes(message, path)
        lines = message.lines(chomp: true).map do |line|
          number, mistake = line.match(/#{Regexp.escape(path)}:(\d+): (.*)/)&.captures
          setting = @secret_lines[number.to_i]
          next redact(line) if setting.nil? || mistake.match?(/\A\[[\w.-]+\] unknown key /)

          "#{path}:#{number}: #{setting} is not valid; it holds a Sensitive value, so the reason is not shown"
        end
        lines.join("\n")
      end

      private

      def redact(message)
        spellings = @secrets.flat_map { |secret| [secret, Toml.string(secret)[1..-2]] }
        message.gsub(Regexp.union(spellings.sort_by { |spelling| -spelling.size }), HIDDEN)
      end

      def add(header, key, value)
        known = @secrets.size
        value = reveal(value, secret: false)
        return if value.nil?

        @lines << Toml.pair(key, value)
        @secret_lines[@lines.size] = "[#{header}] #{key}" if @secrets.size > known
      rescue ArgumentError => e
        raise Puppet::Error, "[#{header}] #{key}: #{e.message}"
      end

      # Returns plain data, and notes the secrets in it.
      def reveal(value, secret:)
        # Puppet resolves a lazy Deferred only where it is a whole parameter.
        value = value.resolve if value.respond_to?(:resolve)
        case value
        when Puppet::Pops::Types::PSensitiveType::Sensitive then reveal(value.unwrap, secret: true)
        when Hash then value.transform_values { |item| reveal(item, secret: secret) }.compact
        when Array then value.map { |item| reveal(item, secret: secret) }
        when nil, :undef then nil
        else
          @secrets << value.to_s.dup.force_encoding(Encoding::UTF_8) if secret && value != ''
          value
        end
      end

      def outline(toml)
        tables = {}
        keys = {}
        toml.b.each_line(chomp: true) do |line|
          case line
          when /\A\[([\w.-]+)\]\z/ then keys = tables[Regexp.last_match(1)] = {}
          when /\A([\w-]+) = / then keys[Regexp.last_match(1)] = line
          end
        end
        tables
      end
    end
  end
end
