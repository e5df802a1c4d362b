# frozen_string_literal: true

require 'set'
require_relative 'declared'

module PuppetX
  module Readyd
    # Puts a catalog's prepares first, and its begins, marks and gates last.
    #
    # Of the resources whose dependencies are done, Puppet takes the one that the
    # catalog lists first. Changing that list, unlike adding dependencies, makes no
    # cycle, and lets no failure skip an unrelated role.
    module Order
      LATE = %i[readyd_begin readyd_mark readyd_wait].freeze
      # The types that most likely replace a process.
      DEPLOYING = %i[package service exec].freeze

      # What a catalog is extended with.
      module Listed
        attr_accessor :readyd_first, :readyd_last

        def resources
          readyd_first + (super - readyd_first - readyd_last) + readyd_last
        end
      end

      module_function

      # It must be called before Puppet builds its graph, and acts once.
      def arrange(catalog)
        return if catalog.is_a?(Listed)

        of = ->(*types) { catalog.resources.select { |resource| types.include?(resource.type) } }
        of.call(:readyd_begin).each do |start|
          declared = Declared.new(catalog)
          role = start[:role]
          add(catalog, :readyd_prepare, start) unless declared.prepare(role)
          add(catalog, :readyd_wait, start, name: "#{role}, as begun", implied: true) if start[:wait] && !declared.gate(role)
        end
        checks = of.call(:readyd_services)
        first = of.call(:readyd_prepare)
        checks.each do |check|
          # Inside its class, the check would precede the services that require the class.
          catalog.adjacent(check, direction: :in, type: :edges).each { catalog.remove_edge!(_1) }
          follow_tags(check, Declared.new(catalog).running_services)
          next if Array(check[:compare]).empty?

          shared = %i[path compare pidfiles settle timeout].to_h { |name| [name, check[name]] }.compact
          first << add(catalog, :readyd_services, check, name: 'before the change', prepare: true, **shared)
        end
        last = ranked(catalog, of.call(*LATE)) + checks
        catalog.extend(Listed)
        catalog.readyd_first = first
        catalog.readyd_last = last
      end

      # A run that --tags confines to some services must still verify those.
      def follow_tags(check, services)
        run_tags.each { |tag| check.tag(tag) if services.any? { |service| service.tagged?(tag) } }
      end

      def run_tags
        Puppet[:tags].to_s.split(',').map(&:strip)
      end

      # What a resource brings is in no class, so that a prepare waits for nothing, and a gate makes no cycle.
      def add(catalog, type, bringer, **parameters)
        names = %i[role binary socket schedule].select { |name| bringer.class.valid_parameter?(name) }
        shared = names.to_h { |name| [name, bringer[name]] }.compact
        added = Puppet::Type.type(type).new(noop: bringer.noop?, **shared, **parameters)
        added.merge_tags_from(bringer)
        catalog.add_resource(added)
        added.tap(&:finish)
      end

      # Not every gate can be last. Those that hold up a change go before those that may be judging it.
      def ranked(catalog, late)
        return late if late.map { |resource| [resource[:role], remote?(resource)] }.uniq.size < 2

        graph = Puppet::Graph::RelationshipGraph.new(Puppet::Graph::SequentialPrioritizer.new)
        graph.populate_from(catalog)
        late.sort_by.with_index do |resource, index|
          held_up = dependents(graph, resource).map(&:type) - [:whit, *LATE]
          [(held_up & DEPLOYING).empty? ? 1 : 0, held_up.empty? ? 1 : 0, remote?(resource) ? 0 : 1, index]
        end
      end

      def remote?(resource)
        resource.type == :readyd_wait && resource.remote?
      end

      # The graph's own method takes quadratic time, and recurses as deep as the longest chain.
      def dependents(graph, resource)
        found = Set.new
        queue = [resource]
        queue.concat(graph.direct_dependents_of(queue.pop).select { |other| found.add?(other) }) until queue.empty?
        found
      end
    end
  end
end
