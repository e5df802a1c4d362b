# frozen_string_literal: true

module PuppetX
  module Readyd
    # Writes plain Ruby data as TOML, always on one line.
    module Toml
      ESCAPES = { '"' => '\\"', '\\' => '\\\\', "\n" => '\\n', "\r" => '\\r', "\t" => '\\t' }.freeze

      module_function

      def pair(key, value)
        "#{key.b.match?(/\A[A-Za-z0-9_-]+\z/) ? key : string(key)} = #{encode(value)}"
      end

      def encode(value)
        case value
        when String then string(value)
        when Integer, Float, true, false then value.to_s
        when Array then "[#{value.map { |item| encode(item) }.join(', ')}]"
        when Hash then value.empty? ? '{}' : "{ #{value.map { |key, item| pair(key.to_s, item) }.join(', ')} }"
        else raise ArgumentError, "TOML cannot hold #{value.nil? ? 'undef' : "a #{value.class}"}"
        end
      end

      def string(text)
        # Under LANG=C, text from facts and files is labelled ASCII though it is UTF-8.
        text = text.dup.force_encoding(Encoding::UTF_8)
        raise ArgumentError, 'TOML cannot hold text that is not UTF-8' unless text.valid_encoding?

        %("#{text.gsub(/["\\[:cntrl:]]/) { |char| ESCAPES[char] || format('\\u%04X', char.ord) }}")
      end
    end
  end
end
