# An environment file that pauses a stack update before it touches the resource
# named "server". Let it go on with: readyd heat signal --unset-hook pre-update
resource_registry:
  resources:
    server:
      hooks: pre-update
