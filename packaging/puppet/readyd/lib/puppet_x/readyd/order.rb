# frozen_string_literal: true

require 'set'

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
        of.call(:readyd_begin).each { |start| add_prepare(catalog, start) }
        of.call(:readyd_services).each do |check|
          # Inside its class, the check would precede the services that require the class.
          catalog.adjacent(check, direction: :in, type: :edges).each { catalog.remove_edge!(_1) }
          follow_tags(check, of.call(:service))
        end
        first = of.call(:readyd_prepare)
        last = ranked(catalog, of.call(*LATE)) + of.call(:readyd_services)
        catalog.extend(Listed)
        catalog.readyd_first = first
        catalog.readyd_last = last
      end

      # A run that --tags confines to some services must still verify those.
      def follow_tags(check, services)
        return unless check[:verify]

        running = services.select { |service| service.should(:ensure) == :running }
        Puppet[:tags].to_s.split(',').map(&:strip).each { |tag| check.tag(tag) if running.any? { |service| service.tagged?(tag) } }
      end

      # The prepare is in no class, so that it waits for nothing.
      def add_prepare(catalog, start)
        return if catalog.resource(:readyd_prepare, start[:role])

        shared = %i[role binary socket schedule].to_h { |name| [name, start[name]] }.compact
        prepare = Puppet::Type.type(:readyd_prepare).new(noop: start.noop?, **shared)
        prepare.merge_tags_from(start)
        catalog.add_resource(prepare)
        prepare.finish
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
