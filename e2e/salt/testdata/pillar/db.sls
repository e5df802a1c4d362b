{%- import_json "scenario.json" as scenario %}
{%- set broken = scenario.broken in ("all", grains.db_tier) %}
broken: {{ broken }}

readyd:
  package: false
  service: false
  config:
    role:
      db:
        deadline: {{ "1s" if broken else "5m" }}
        settle: 200ms
        grace: 2s
        probe:
          version:
            type: exec
            command: [cat, {{ grains.home }}/version]
            expect: ^${deployment}$
            interval: 1s
        drain:
          peers_file: ../nodes/db.txt
          timeout: 1m
          trust: ../peers
          keep: 2
          command: echo >> {{ grains.home }}/drains

# The test takes it from docs/salt.md.
include: [beacon]

# For the tests of readyd.configured.
samples:
  awkward:
    role:
      awkward:
        settle: 0
        probe:
          echo:
            type: exec
            command:
              - sh
              - -c
              - printf '%s|%s' "$1" "$TOKEN" > "$0.new" && mv "$0.new" "$0"; echo "$TOKEN"
              - {{ grains.home }}/echoed
              - "say \"hi\", it's C:\\new\\table\n\tgrüße 日本語 \U0001F680 $HOME `id` ''' \"\"\" #\x7f\r\n"
            env:
              TOKEN: first-hunter2
          migrated:
            type: mark
  rotated:
    report:
      hook: {type: exec, command: [sh, -c, ": second-hunter2"]}
  invalid:
    role:
      awkward:
        probe:
          page: {type: http, url: "http://127.0.0.1:1/", user: a, password: third-hunter2, expcet: ok}
  clashing:
    role:
      awkward:
        probe:
          migrated: {type: mark}
  unset:
    role:
      awkward:
        probe:
          echo: {type: exec, command: "true", expect: }
