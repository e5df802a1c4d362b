# frozen_string_literal: true

require 'json'

module PuppetX
  module Readyd
    # Tables, as the JSON that `readyd config install` reads.
    class Document
      # The keys that were left out because they are undef, such as "role.web.probe.health.json.version".
      attr_reader :unset

      # tables maps a header, such as "role.web", to its keys.
      def initialize(tables)
        @root = {}
        @secrets = []
        @unset = []
        tables.sort.each { |header, settings| add(header, plain(settings, header)) }
      end

      def json
        JSON.generate(@root)
      end

      # Takes the Sensitive values out of a message, such as a probe's cause.
      def redact(message)
        message.gsub(Regexp.union(@secrets.sort_by { |secret| -secret.size }), '[redacted]')
      end

      private

      def add(header, settings)
        *parents, name = header.split('.')
        parent = parents.reduce(@root) { |table, part| table[part] ||= {} if table.is_a?(Hash) }
        raise Puppet::Error, "[#{header}] is also given in its role's settings; keep one" if !parent.is_a?(Hash) || parent.key?(name)

        parent[name] = settings
      end

      def plain(value, key, secret: false)
        # Puppet resolves a lazy Deferred only where it is a whole parameter.
        value = value.resolve if value.respond_to?(:resolve)
        case value
        when Puppet::Pops::Types::PSensitiveType::Sensitive
          plain(value.unwrap, key, secret: true)&.then { |inner| { '$sensitive' => inner } }
        when Hash then value.to_h { |name, item| [utf8(name, key), plain(item, "#{key}.#{utf8(name, key)}", secret: secret)] }.compact
        when Array then value.map { |item| plain(item, key, secret: secret) }
        when nil, :undef
          @unset << key
          nil
        else scalar(value, key).tap { |item| @secrets << item.to_s if secret && item != '' }
        end
      end

      def scalar(value, key)
        case value
        when String then utf8(value, key)
        when Integer, Float, true, false then value
        else raise Puppet::Error, "#{key} cannot hold a #{value.class}"
        end
      end

      # Under LANG=C, text from facts and files is labelled ASCII though it is UTF-8.
      def utf8(text, key)
        text = text.to_s.dup.force_encoding(Encoding::UTF_8)
        text.valid_encoding? ? text : raise(Puppet::Error, "#{key} holds text that is not UTF-8")
      end
    end
  end
end
