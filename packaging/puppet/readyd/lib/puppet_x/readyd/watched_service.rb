# frozen_string_literal: true

require 'digest'
require_relative 'init_script'

module PuppetX
  module Readyd
    # A Service resource, and the probe that watches it.
    class WatchedService
      attr_reader :resource

      # found holds the pidfiles that earlier runs have found, by script, and is kept up to date.
      def initialize(resource, pidfile, found)
        @resource = resource
        @pidfile = pidfile
        @found = found
      end

      def name
        resource[:name].delete_suffix('.service')
      end

      # A probe's name allows fewer characters than a unit's, and must differ in more than case.
      def probe_name
        return name if name.match?(/\A[a-z0-9_-]{1,63}\z/)

        "#{name.gsub(/[^A-Za-z0-9_-]/, '_')[0, 54]}-#{Digest::SHA256.hexdigest(name)[0, 8]}"
      end

      # The probe's keys, or nil if only Puppet's provider can look at the service.
      def probe
        @probe ||= choose_probe&.compact
      end

      # Whose word alone it is that the service runs, or nil if readyd sees its process.
      def sole_witness
        return "Puppet's #{manager} provider" unless probe
        return 'a status command' if probe['type'] == 'exec'

        'an init script' if probe['manager'] == 'sysv' && !probe['pidfile']
      end

      private

      def manager
        resource.provider.class.name
      end

      def choose_probe
        script = resource.provider.respond_to?(:initscript)
        if (manager == :systemd || (script && File.directory?('/run/systemd/system'))) && !resource[:status]
          { 'type' => 'service', 'manager' => 'systemd', 'name' => name, 'pidfile' => @pidfile }
        elsif script && resource[:hasstatus] == :true && !resource[:status] # rubocop:disable Lint/BooleanSymbol
          { 'type' => 'service', 'manager' => 'sysv', 'script' => path, 'pidfile' => @pidfile || find_pidfile }
        elsif @pidfile
          { 'type' => 'process', 'pidfile' => @pidfile }
        elsif resource[:status]
          { 'type' => 'exec', 'command' => ['/bin/sh', '-c', resource[:status]] }
        end
      end

      def find_pidfile
        @found[path] = InitScript.new(path).pidfile(@found[path])
      end

      def path
        resource.provider.initscript
      rescue Puppet::Error
        "/etc/init.d/#{name}" # the probe says that it is missing
      end
    end
  end
end
