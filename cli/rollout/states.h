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
  lost,  ///< only in the fleet's view
};

constexpr auto names_of(NodeState) {
  return words("idle", "ready", "deferred", "preparing", "rebooting", "recovering", "failed",
               "halted", "lost");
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
};

constexpr auto names_of(Cause) {
  return words("window", "freeze", "pause", "interval", "jitter", "blocker", "inhibitor", "lock",
               "slot", "unavailable", "sentinel", "hook", "reboot_command", "no_reboot", "health",
               "loop", "config", "storage", "after", "soak", "action");
}

constexpr std::optional<Cause> released_word(Cause cause) {
  if (cause == Cause::soak) return std::nullopt;
  return cause == Cause::after ? Cause::slot : cause == Cause::action ? Cause::hook : cause;
}

}  // namespace nodelock::rollout
