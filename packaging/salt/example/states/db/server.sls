# Stands for your own states that deploy the database.
db-server:
  pkg.installed:
    - name: postgresql
  service.running:
    - name: postgresql
    - watch:
        - pkg: db-server
