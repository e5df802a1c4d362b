# frozen_string_literal: true

module PuppetX
  module Readyd
    # Answers questions about what a catalog declares for readyd.
    class Declared
      def initialize(catalog)
        @catalog = catalog
      end

      def config
        @catalog.resource(:readyd_config, 'readyd')
      end

      # Maps each table's header to its keys.
      def tables
        @tables ||= begin
          omitted, kept = all(:readyd_table).partition { |table| table[:omit] }
          kept.reject { |table| omitted.any? { |parent| table[:name].start_with?("#{parent[:name]}.") } }
              .to_h { |table| [table[:name], table[:settings]] }
        end
      end

      # The resources that put the configuration in force.
      def agent
        [config, *all(:service).select { |service| service.tags.include?('readyd_agent') }].compact
      end

      # The services that should be running, but for the agent's.
      def running_services
        all(:service).select { |service| service.should(:ensure) == :running && service.provider } - agent
      end

      def begins(roles)
        all(:readyd_begin).select { |resource| roles.include?(resource[:role]) }
      end

      def prepare(role)
        all(:readyd_prepare).find { |resource| resource[:role] == role }
      end

      # A gate on this node's role, or nil.
      def gate(role)
        all(:readyd_wait).find { |resource| resource[:role] == role && !resource.remote? }
      end

      def marks(roles)
        all(:readyd_mark).select { |resource| roles.include?(resource[:role]) }
      end

      # The Service resources that the roles' service probes look at.
      def services(roles)
        probes = tables.select { |header, _| roles.any? { |role| header.start_with?("role.#{role}.probe.") } }.values
        units = probes.select { |keys| setting(keys, 'type').to_s.casecmp?('service') }.map { |keys| unit(setting(keys, 'name')) }
        all(:service).select { |service| units.include?(unit(service[:name])) }
      end

      # The role, and those that it requires, directly or not.
      def with_required(role)
        roles = [role]
        roles.each { |name| roles.concat(Array(setting(tables.fetch("role.#{name}", {}), 'requires')) - roles) }
      end

      # The roles that the tables make.
      def roles
        tables.keys.filter_map { |header| header[/\Arole\.([^.]+)/, 1] }.uniq
      end

      # The roles that are begun, marked, waited for or required.
      def roles_in_use
        named = %i[readyd_begin readyd_mark readyd_wait].flat_map { |type| all(type) }.map { |resource| resource[:role] }
        named | roles.flat_map { |role| with_required(role).drop(1) }
      end

      # The deployment that this catalog begins for the role, or nil.
      def deployment(role)
        begins([role]).first&.should(:deployment)
      end

      def all(type)
        @catalog.resources.select { |resource| resource.type == type }
      end

      private

      # readyd reads keys in any letter case.
      def setting(keys, name)
        keys.find { |key, _| key.casecmp?(name) }&.last
      end

      def unit(name)
        name.to_s.delete_suffix('.service')
      end
    end
  end
end
