# Ansible tasks that reboot a fleet once its updates are installed. See nodelock-rollout(7).
- name: Reboot the nodes that need it, a few at a time
  ansible.builtin.command: nodelock-reboot wait --all --wait 4h
  run_once: true
  # The hosts of the play go down meanwhile. This machine has joined with admin.join.
  delegate_to: localhost
  become: true
  register: roll_out
  changed_when: "'rebooting' in roll_out.stdout"
