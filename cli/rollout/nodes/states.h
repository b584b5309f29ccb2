// The states of a node and their causes, as `status`, the metrics and the rows name them.
#pragma once

#include "protocol/base/messages.h"

namespace nodelock::rollout {

enum class NodeState : std::uint8_t {
  idle,
  ready,
  deferred,
  preparing,
  rebooting,
  recovering,
  failed,
  halted,
  down,
  // These are only in the fleet's view.
  lost,
  excused,
};

constexpr auto names_of(NodeState) {
  return words("idle", "ready", "deferred", "preparing", "rebooting", "recovering", "failed",
               "halted", "down", "lost", "excused");
}

enum class Cause : std::uint8_t {
  // Of `deferred`. A `lock` or a `slot` can also be what is halted.
  window,
  freeze,
  pause,
  interval,
  jitter,
  blocker,
  inhibitor,
  lock,
  slot,
  unavailable,
  // Of `failed`.
  sentinel,
  hook,
  reboot_command,
  no_reboot,
  health,
  loop,
  config,
  storage,
  // Of `deferred`, `recovering` and `failed`, in that order.
  after,
  soak,
  action,
  // Of `failed`.
  kernel,
  // Of `down`, beside `health`.
  stopped,
  maintenance,
  // What failed.d is told about another node.
  lost,
  halt,
};

constexpr auto names_of(Cause) {
  return words("window", "freeze", "pause", "interval", "jitter", "blocker", "inhibitor", "lock",
               "slot", "unavailable", "sentinel", "hook", "reboot_command", "no_reboot", "health",
               "loop", "config", "storage", "after", "soak", "action", "kernel", "stopped",
               "maintenance", "lost", "halt");
}

/// For an enum that has gained words. Version 0.3 stored the nearest older word under `key`, and
/// the true one under "exact_" and `key`.
template <class Word>
void word_field(auto&& field, const std::string& key, Word& word) {
  field(key.c_str(), word);
  if constexpr (!std::is_const_v<Word>) field(("exact_" + key).c_str(), word);
}

}  // namespace nodelock::rollout
