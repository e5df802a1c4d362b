# frozen_string_literal: true

require 'time'

# The external fact `readyd` is a file, which outlives the agent and the boot
# that wrote it. This fact passes on only the verdicts that still hold.
Facter.add(:readyd_roles) do
  confine kernel: 'Linux'

  expired = lambda do |role|
    Time.iso8601(role['expires_at'].to_s) <= Time.now
  rescue ArgumentError
    true
  end

  setcode do
    saved = Facter.value(:readyd)
    next {} unless saved.is_a?(Hash) && saved['version'] == 1 && saved['roles'].is_a?(Hash)

    rebooted = saved['boot_id'] != File.read('/proc/sys/kernel/random/boot_id').strip
    saved['roles'].to_h do |key, role|
      verdict = role.slice('state', 'reason', 'cause', 'deployment', 'leaving', 'since')
      if rebooted
        verdict.update('state' => 'unknown', 'reason' => 'rebooted', 'cause' => 'the agent has not reported since the last boot')
      elsif expired.call(role)
        verdict.update('state' => 'unknown', 'reason' => 'expired', 'cause' => 'the agent has stopped reporting')
      end
      ready = verdict['state'] == 'ready'
      serving = verdict['state'] != 'unknown' && role['serving'] == true
      [key.delete_prefix('role_'), verdict.merge('ready' => ready, 'serving' => serving)]
    end
  end
end
