# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  # A role that failed, beside one that mended in time.
  - interval: 1m
    input_series:
      - { series: 'readyd_role_state{instance="a",role="web",state="failed"}', values: 0 1x9 }
      - { series: 'readyd_role_state{instance="a",role="db",state="failed"}', values: 1 0x9 }
      - { series: 'readyd_role_state{instance="a",role="db",state="ready"}', values: 0 1x9 }
    alert_rule_test:
      - { alertname: ReadydRoleFailed, eval_time: 1m }
      - alertname: ReadydRoleFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, role: web, state: failed }
            exp_annotations:
              summary: "web has failed on a"
              description: "There, readyd status web says why."
  # A whole pool is out; one node of a pool, or a role's only node, is no such thing.
  - interval: 1m
    input_series:
      - { series: 'readyd_role_serving{instance="a",role="web"}', values: 0x9 }
      - { series: 'readyd_role_serving{instance="b",role="web"}', values: 1 1 0x7 }
      - { series: 'readyd_role_serving{instance="a",role="db"}', values: 0x9 }
      - { series: 'readyd_role_serving{instance="b",role="db"}', values: 1x9 }
      - { series: 'readyd_role_serving{instance="a",role="solo"}', values: 0x9 }
    alert_rule_test:
      - { alertname: ReadydRoleServesNowhere, eval_time: 2m }
      - alertname: ReadydRoleServesNowhere
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, role: web }
            exp_annotations:
              summary: "No node serves web"
  # Pending for one reason and then another, beside a held role.
  - interval: 1m
    input_series:
      - { series: 'readyd_role_info{instance="a",role="web",reason="waiting"}', values: 1x30 stale }
      - { series: 'readyd_role_info{instance="a",role="web",reason="settling"}', values: _x31 1x40 }
      - { series: 'readyd_role_info{instance="a",role="db",reason="held"}', values: 1x70 }
    alert_rule_test:
      - { alertname: ReadydRoleStuck, eval_time: 59m }
      - alertname: ReadydRoleStuck
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, role: web }
            exp_annotations:
              summary: "web has been pending for an hour on a"
  # A forgotten hold.
  - interval: 1m
    input_series:
      - { series: 'readyd_role_info{instance="a",role="web",reason="held",deployment="1"}', values: 1x250 }
      - { series: 'readyd_role_info{instance="a",role="db",reason="",deployment="1"}', values: 1x250 }
    alert_rule_test:
      - { alertname: ReadydRoleLeftHeld, eval_time: 3h59m }
      - alertname: ReadydRoleLeftHeld
        eval_time: 4h1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, role: web }
            exp_annotations:
              summary: "web has been out of service for 4 hours on a"
              description: "A deploy or a drain may have been cut short. There, readyd status web says who holds it."
  # A crash loop, beside one restart.
  - interval: 1m
    input_series:
      - { series: 'readyd_probe_restarts_total{instance="a",role="web",probe="unit"}', values: 0x30 1+1x10 }
      - { series: 'readyd_probe_restarts_total{instance="a",role="db",probe="unit"}', values: 0x30 1x10 }
    alert_rule_test:
      - { alertname: ReadydServiceRestarting, eval_time: 33m }
      - alertname: ReadydServiceRestarting
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, role: web, probe: unit }
            exp_annotations:
              summary: "What the probe unit of web watches keeps restarting on a"
  # A dead agent, beside a reboot and another job.
  - interval: 1m
    input_series:
      - { series: 'up{job="readyd",instance="a"}', values: 0x20 }
      - { series: 'up{job="readyd",instance="b"}', values: 0x5 1x15 }
      - { series: 'up{job="node",instance="a"}', values: 0x20 }
    alert_rule_test:
      - { alertname: ReadydDown, eval_time: 9m }
      - alertname: ReadydDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, job: readyd, instance: a }
            exp_annotations:
              summary: "The agent on a does not answer, so none of its roles is ready"
  # A full disk.
  - interval: 1m
    input_series:
      - { series: 'readyd_store_ok{instance="a"}', values: 0x9 }
      - { series: 'readyd_store_ok{instance="b"}', values: 1x9 }
    alert_rule_test:
      - { alertname: ReadydCannotStore, eval_time: 4m }
      - alertname: ReadydCannotStore
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: "The agent on a cannot store its state, and refuses deploys"
  # A receiver that is down.
  - interval: 1m
    input_series:
      - { series: 'readyd_report_behind{instance="a",report="hook"}', values: 1x20 }
      - { series: 'readyd_report_behind{instance="a",report="file"}', values: 0x20 }
    alert_rule_test:
      - { alertname: ReadydReportBehind, eval_time: 14m }
      - alertname: ReadydReportBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, report: hook }
            exp_annotations:
              summary: "The receiver of hook has an old verdict of a"
  # A log that nobody reads.
  - interval: 1m
    input_series:
      - { series: 'readyd_log_ok{instance="a"}', values: 0x20 }
      - { series: 'readyd_log_ok{instance="b"}', values: 1x20 }
    alert_rule_test:
      - { alertname: ReadydLogStalled, eval_time: 14m }
      - alertname: ReadydLogStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "Nothing reads the log of the agent on a"
