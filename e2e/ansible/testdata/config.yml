- hosts: web1
  gather_facts: false
  vars:
    awkward: !unsafe "say \"hi\", it's C:\\new\\table\n\tgrüße 日本語 \U0001F680 $HOME `id` {{ x }} ''' \"\"\" #\x7f\r\n"
    readyd_config:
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
                - "{{ home }}/echoed"
                - "{{ awkward }}"
              env:
                TOKEN: "{{ token }}"
                SALT: literal-hunter2
            migrated:
              type: "{{ mark_type | default('mark') }}"
  roles:
    - readyd
