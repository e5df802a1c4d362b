# frozen_string_literal: true

require 'tmpdir'

module PuppetX
  module Readyd
    # Shows a configuration folder as it would be with one drop-in replaced, so
    # that it can be validated as a whole before anything is written to it.
    module Staging
      module_function

      # Yields a private folder that stands for the one two levels above path.
      def with(path, text)
        drop_ins = File.dirname(path)
        Dir.mktmpdir('readyd-puppet') do |stage|
          staged_drop_ins = File.join(stage, File.basename(drop_ins))
          Dir.mkdir(staged_drop_ins)
          link_siblings(drop_ins, stage)
          link_siblings(path, staged_drop_ins)
          File.write(File.join(staged_drop_ins, File.basename(path)), text, mode: 'wb', perm: 0o600)
          yield stage
        end
      end

      # Not only TOML files are linked: those may name others by relative paths.
      def link_siblings(path, stage)
        folder, name = File.split(path)
        return unless File.directory?(folder)

        (Dir.children(folder) - [name]).each { |entry| File.symlink(File.join(folder, entry), File.join(stage, entry)) }
      end
    end
  end
end
