# The "service" is a file that holds its version. Deploying it always succeeds.
- name: Unpack the release
  ansible.builtin.copy:
    dest: "{{ home }}/version"
    content: "{{ 'crashed' if broken else release }}"
