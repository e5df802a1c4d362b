# Alerts on readyd's /metrics. Name this file under rule_files in prometheus.yml.
# ReadydDown expects the scrape job to be called "readyd".
groups:
  - name: readyd
    rules:
      - alert: ReadydRoleFailed
        expr: readyd_role_state{state="failed"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.role }} has failed on {{ $labels.instance }}"
          description: "There, readyd status {{ $labels.role }} says why."

      - alert: ReadydRoleServesNowhere
        expr: max by (job, role) (readyd_role_serving) == 0 and count by (job, role) (readyd_role_serving) > 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No node serves {{ $labels.role }}"

      # The reason and the deployment are left out, so that a change of either does not start the time again.
      - alert: ReadydRoleStuck
        expr: max without (reason, deployment) (readyd_role_info{reason=~"waiting|settling|dipping|trial"})
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.role }} has been pending for an hour on {{ $labels.instance }}"

      - alert: ReadydRoleLeftHeld
        expr: max without (reason, deployment) (readyd_role_info{reason="held"})
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.role }} has been out of service for 4 hours on {{ $labels.instance }}"
          description: "A deploy or a drain may have been cut short. There, readyd status {{ $labels.role }} says who holds it."

      - alert: ReadydServiceRestarting
        expr: increase(readyd_probe_restarts_total[30m]) > 5
        labels: { severity: warning }
        annotations:
          summary: "What the probe {{ $labels.probe }} of {{ $labels.role }} watches keeps restarting on {{ $labels.instance }}"

      - alert: ReadydDown
        expr: up{job="readyd"} == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The agent on {{ $labels.instance }} does not answer, so none of its roles is ready"

      - alert: ReadydCannotStore
        expr: readyd_store_ok == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot store its state, and refuses deploys"

      - alert: ReadydReportBehind
        expr: readyd_report_behind == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The receiver of {{ $labels.report }} has an old verdict of {{ $labels.instance }}"

      - alert: ReadydLogStalled
        expr: readyd_log_ok == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Nothing reads the log of the agent on {{ $labels.instance }}"
