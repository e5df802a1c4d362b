- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", pkg_mgr]
  when: ansible_facts.pkg_mgr is not defined

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ readyd_package_file }}"
    dest: /var/cache/readyd/
    mode: "0644"
  register: readyd_copied

- name: Install the package
  vars:
    readyd_copy: /var/cache/readyd/{{ readyd_package_file | basename }}
  # In check mode a new file has not been copied.
  when: not (ansible_check_mode and readyd_copied is changed)
  block:
    - name: Install the DEB
      ansible.builtin.apt:
        deb: "{{ readyd_copy }}"
      when: ansible_facts.pkg_mgr == "apt"

    - name: Install the RPM
      ansible.builtin.package:
        name: "{{ readyd_copy }}"
        # `make packages` does not sign.
        disable_gpg_check: true
      when: ansible_facts.pkg_mgr != "apt"
