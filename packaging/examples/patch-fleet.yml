# Ansible tasks that reboot a fleet once its updates are installed. See nodelock-rollout(7).
- name: Reboot the nodes that need it, a few at a time
  ansible.builtin.command: nodelock-reboot wait --all --wait 4h
  run_once: true
  become: true
  register: roll_out
  changed_when: "'rebooting' in roll_out.stdout"
