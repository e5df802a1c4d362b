- name: Fail where any_errors_fatal does not notice
  when: inventory_hostname in aborts_on | default([])
  block:
    - name: Abort
      ansible.builtin.fail:
  always:
    - name: Tidy up
      ansible.builtin.debug:

# The "service" is a file that holds its version. Deploying it always succeeds.
- name: Unpack the release
  ansible.builtin.copy:
    dest: "{{ home }}/version"
    content: "{{ 'crashed' if broken else readyd_release }}"

- name: Let something befall another host
  ansible.builtin.shell: "{{ meanwhile[inventory_hostname] }}"
  when: inventory_hostname in meanwhile | default({}) and not readyd_going_back

- name: Leave early, which is no failure
  ansible.builtin.meta: end_host
  when: inventory_hostname in ends_on | default([])
