# Each Python module takes an emulated processor seconds.
- name: Install the release
  ansible.builtin.raw: echo {{ readyd_release }} >/etc/shop-release

- name: Restart it
  ansible.builtin.systemd: {name: shop, state: restarted}
