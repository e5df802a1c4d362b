# The "database" is a file that holds its version. Deploying it always succeeds.
db-server:
  file.managed:
    - name: {{ grains.home }}/version
    - contents: {{ ("crashed" if pillar.broken else pillar.readyd.deployments.db) | yaml }}
    - contents_newline: false
