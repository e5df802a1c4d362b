# frozen_string_literal: true

module PuppetX
  module Readyd
    # Finds the pidfile of a SysV script by reading it, so that its `status` is not the only witness.
    class InitScript
      VALUE = /"[^"\n]*"|'[^'\n]*'|[^\s;]+/.freeze
      NAMED = [/^#\s*pidfile:\s*(#{VALUE})/i, /^[^#\n]*--pidfile[ =](#{VALUE})/].freeze

      def initialize(path)
        @name = File.basename(path, '.sh')
        @text = read(path)
        @variables = {}
        # A script's own values are defaults, which the site's file overrides.
        [@text, read("/etc/default/#{@name}"), read("/etc/sysconfig/#{@name}")].each do |text|
          text.scan(/^\s*(?:export\s+)?(\w+)=(#{VALUE})/).group_by(&:first).each do |name, assignments|
            values = assignments.map(&:last).uniq
            @variables[name] = values.one? ? values.first : nil # which of several holds depends on a condition
          end
        end
      end

      # Returns nil unless there is just one candidate. One that is passed to
      # start-stop-daemon or stands in the header must exist; any other counts if it does.
      # So does the one that an earlier run used, since a daemon that ends may take it along.
      def pidfile(earlier)
        named = NAMED.flat_map { |pattern| @text.scan(pattern).flatten }.map { |word| expand(word) }.uniq
        return named.first if named.size == 1 && named.first

        likely = @variables.select { |name, _| name.match?(/\Apid_?file\z/i) }.values.map { |word| expand(word) }
        candidates = (named + likely + ["/run/#{@name}.pid", "/run/#{@name}/#{@name}.pid"]).compact.uniq
        present = candidates.select { |path| File.file?(path) }
        present.one? ? present.first : (candidates & [earlier]).first
      end

      private

      def read(path)
        File.file?(path) ? File.read(path, encoding: Encoding::UTF_8).scrub : ''
      end

      # Returns nil for a word that takes a shell to work out.
      def expand(word)
        path = word.to_s
        5.times { path = path.delete(%("')).gsub(/\$\{(\w+)\}|\$(\w+)/) { |reference| @variables[reference.delete('${}')] || reference } }
        path.sub(%r{\A/var/run/}, '/run/') if path.match?(%r{\A/[\w./@+-]+\z})
      end
    end
  end
end
