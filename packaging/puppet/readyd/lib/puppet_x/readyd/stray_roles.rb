# frozen_string_literal: true

module PuppetX
  module Readyd
    # Finds roles that a typing mistake has probably made, and whose probes so decide nothing.
    module StrayRoles
      module_function

      # Returns a sentence for each.
      def in(declared)
        used = declared.roles_in_use
        (declared.roles - used).filter_map do |role|
          settings = declared.tables["role.#{role}"]
          meant = ((settings ? used : declared.roles) - [role]).find { |other| alike?(role, other) }
          if settings.nil?
            advice = meant ? "did you mean #{meant}? If not, declare it" : 'if it is meant, declare it'
            "probes name the role #{role}, which nothing declares or waits for; #{advice} with readyd::role"
          elsif meant && settings.empty?
            "nothing waits for the role #{role}; did you mean #{meant}? If not, give it a setting, such as its deadline"
          end
        end
      end

      # Short names such as db and lb, and numbered ones, differ by one letter on purpose.
      def alike?(one, other)
        require 'did_you_mean/levenshtein' # a server loads this file too, and its Ruby may lack that
        one, other = [one, other].map { |name| name.downcase.tr('_', '-') }
        return true if one == other
        return false if one.delete('0-9') == other.delete('0-9')

        one.chars.sort == other.chars.sort || ([one, other].map(&:size).max > 2 && DidYouMean::Levenshtein.distance(one, other) == 1)
      end
    end
  end
end
