AllCops:
  TargetRubyVersion: 2.7
  NewCops: enable
  SuggestExtensions: false
Layout/LineLength:
  Max: 140
# Puppet's types and providers are each one long block.
Metrics:
  Enabled: false
Style/ClassAndModuleChildren:
  Enabled: false
