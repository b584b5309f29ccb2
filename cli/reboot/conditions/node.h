// The conditions about the node itself: its files, its commands, and whether it needs anything.
#pragma once

#include "cli/reboot/conditions/locks.h"

namespace nodelock::reboot {

inline Objection bad_config(const Case& c) {
  if (c.seen.config_fault.empty()) return std::nullopt;
  return failed(Cause::config, c.seen.config_fault);
}

inline Objection damaged_request(const Case& c) {
  const std::string fault = c.seen.orders.fault_of(OrderKind::request);
  return fault.empty() ? Objection() : failed(Cause::storage, fault);
}

/// Only a request, or yet another kernel, is worth a reboot then.
inline Objection missed_kernel(const Case& c) {
  const std::string& missed = c.needs.missed_kernel;
  const bool has_another = !c.needs.findings.kernel.empty() && c.needs.findings.kernel != missed;
  if (missed.empty() || (c.need && (c.need->is_requested() || has_another))) return std::nullopt;
  return failed(Cause::kernel,
                format("the node has rebooted for the kernel {}, but runs {}; mend the boot loader "
                       "and request a reboot, or accept this with 'nodelock-reboot resume'",
                       missed, c.seen.kernel));
}

/// A node is idle only if all that could ask for work has said no.
inline Objection no_need(const Case& c) {
  if (c.need) return std::nullopt;
  if (const std::string& failure = c.needs.findings.sentinel_failure; !failure.empty())
    return failed(Cause::sentinel, failure);
  if (const auto& fleet = c.seen.answers.fleet;
      fleet && c.settings.accept_requests && !c.seen.fleet) {
    if (auto against = cannot_ask(c, fleet->error, "whether the fleet has a request"))
      return against;
  }
  return Verdict{.text =
                     c.holds != nullptr ? "the reboot is no longer needed" : "no reboot is needed"};
}

inline Objection bad_storage(const Case& c) {
  for (const std::string& fault :
       {c.seen.storage_fault, c.seen.orders.fault_of(OrderKind::pause)}) {
    if (!fault.empty()) return failed(Cause::storage, fault);
  }
  return std::nullopt;
}

inline Objection missing_action(const Case& c) {
  if (c.need->work.action.empty() || has(c.seen.actions, c.need->work.action)) return std::nullopt;
  return failed(Cause::action, format("the action {0} is requested, but {1}/actions/{0} is not "
                                      "an executable file; add it, or cancel the request",
                                      c.need->work.action, c.settings.hooks_dir));
}

inline Objection reboot_loop(const Case& c) {
  if (c.need->is_requested() || c.needs.repeats < c.settings.max_repeats) return std::nullopt;
  return failed(
      Cause::loop,
      format(
          "{} reboots in a row have not cleared {}, or run 'nodelock-reboot resume' to allow more",
          c.needs.repeats,
          c.needs.findings.needed_since ? "the sentinel; clear it"
                                        : "the need; raise the max-uptime"));
}

inline Objection failing_last_if(const Case& c) {
  const std::string& failure = c.seen.answers.last_if->failure;
  return failure.empty() ? Objection() : deferred(Cause::after, failure);
}

inline Objection bad_hooks(const Case& c) {
  const std::string& failure = c.seen.hooks.at(Stage::pre_reboot).failure;
  return failure.empty() ? Objection() : failed(Cause::hook, failure);
}

inline Objection failing_blocker(const Case& c) {
  const Blockers& blockers = *c.seen.answers.blockers;
  if (blockers.objection.empty()) return std::nullopt;
  Verdict verdict =
      deferred(blockers.inhibitor ? Cause::inhibitor : Cause::blocker, blockers.objection);
  verdict.output = blockers.output;
  return verdict;
}

/// An action or a maintenance may be what mends it.
inline Objection broken_install(const Case& c) {
  const std::string& fault = c.seen.answers.blockers->broken_install;
  return fault.empty() || !c.need->work.is_reboot() ? Objection() : deferred(Cause::blocker, fault);
}

}  // namespace nodelock::reboot
