# frozen_string_literal: true

require 'puppet/parameter/boolean'
require_relative 'declared'
require_relative 'order'

module PuppetX
  module Readyd
    # What the resource types have in common. A type extends this module.
    module TypeHelpers
      NAME = [/\A[A-Za-z0-9_-]{1,63}\z/, 'use 1 to 63 letters, digits, _ or -'].freeze
      DEPLOYMENT = [%r{\A[A-Za-z0-9._+:~@/=-]{1,128}\z}, 'use 1 to 128 letters, digits or ._-+:~@/='].freeze
      DURATION = [/\A[0-9.][0-9a-zA-Zµ. ]*\z/, "write seconds, or a number and a unit as in '30s'"].freeze
      COUNT = [/\A[1-9][0-9]*\z/, 'use a whole number, 1 or more'].freeze
      TEXT = [/./, 'give it a value'].freeze

      # Makes an attribute take text of a format above, or a whole number as such text.
      def self.restrict(attribute, format, list: false)
        pattern, advice = format
        attribute.validate do |given|
          (list ? [given].flatten : [given]).each do |value|
            # As text, the version 1.10 would be "1.1".
            raise ArgumentError, "#{value} is a decimal number; put it in quotes" if value.is_a?(Float) && format != DURATION
            next if (value.is_a?(String) || value.is_a?(Numeric)) && pattern.match?(value.to_s)

            raise ArgumentError, "#{value.inspect} is not valid; #{advice}"
          end
        end
        attribute.munge { |given| list ? [given].flatten.map(&:to_s) : given.to_s }
      end

      def text_param(name, format, description, list: false, **options)
        newparam(name, options) do
          desc description
          TypeHelpers.restrict(self, format, list: list)
        end
      end

      def flag_param(name, description)
        newparam(name, boolean: true, parent: Puppet::Parameter::Boolean) { desc description }
      end

      def agent_params
        text_param :binary, TEXT, "The readyd program. Defaults to the class's, or `readyd`."
        text_param :socket, TEXT, "The agent's control socket. Defaults to the class's, or readyd's own default."
      end

      # Orders a resource after those that the block picks, given a Declared and the resource,
      # and gives it its place in the run.
      def comes_after(&pick)
        define_method(:pre_run_check) { Order.arrange(catalog) }
        %i[readyd_config service readyd_prepare readyd_begin readyd_mark].each do |type|
          autorequire(type) { pick.call(Declared.new(catalog), self).select { |other| other.type == type } }
        end
      end
    end
  end
end
