// How the node's backend starts from its store, and how it leaves it.
#include <algorithm>

#include "agent/local/local_backend.h"
#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

std::optional<Anchor> anchor_of(const std::optional<Head>& head) {
  return head ? std::optional(head->anchor) : std::nullopt;
}

}  // namespace

LocalBackend::LocalBackend(const core::Rules& rules, const LocalSettings& settings, Host& host,
                           Logger log)
    : host_(host),
      log_(std::move(log)),
      event_log_(log_),
      writer_(settings.store, table_, log_),
      time_(anchor_of(writer_.store().stored_head()), host),
      bindings_(host, settings.max_processes),
      context_{.rules = rules,
               .recall = [this](const std::string& name, const Selector& which,
                                const core::Party& party) {
                 auto change = core::last_ending(outcome_.changes, name, which, party.uid);
                 return change ? change : writer_.ending(name, which, party.uid);
               }} {
  const Head stored = writer_.store().stored_head().value_or(Head{});
  context_.usage.next_token = std::max(stored.next_token, settings.store.first_token);
  next_seq_ = std::max(stored.next_seq, writer_.store().history().last_seq() + 1);
  counters_.commits_within.resize(commit_bounds.size());
  recover();
}

/// `boot` is set if the node has rebooted. Returns how many deadlines were cut.
std::size_t LocalBackend::recover_lock(Table::Map::iterator entry,
                                       std::optional<core::Instant> boot) {
  const std::string& name = entry->first;
  core::Lock& lock = entry->second.lock;
  context_.usage.halts += lock.halt ? 1 : 0;
  core::Decision decision(name, lock, context_, outcome_);
  std::size_t cut = 0;
  for (auto next = lock.holds.begin(); next != lock.holds.end();) {
    const core::Hold& hold = *next++;
    ++context_.usage.holds;
    context_.usage.bytes += core::bytes_of(name, hold);
    const core::Process process = hold.terms.process;
    if (boot && hold.terms.boot != core::BootBinding::none && hold.deadline > *boot) {
      decision.end_with_boot(hold);
    } else if (process.pid != 0 && !bindings_.restore(process, name)) {
      decision.end_with_process(hold);
    } else {
      cut += decision.enforce_limits(hold) ? 1 : 0;
    }
    if (outcome_.changes.empty()) continue;
    number_changes();
    writer_.defer(outcome_.changes);
    writer_.write_ahead();
    for (const core::Change& change : outcome_.changes) event_log_.add(change.event, now());
    outcome_ = {};
  }
  table_.reindex(entry);
  return cut;
}

void LocalBackend::recover() {
  const auto& stored = writer_.store().stored_head();
  const bool rebooted = stored && stored->anchor.boot_id != time_.anchor().boot_id;
  read_clocks();
  // A container's boot clock began with its host.
  const auto boot =
      rebooted ? std::optional(std::max(time_.booted(), stored->anchor.lock_time())) : std::nullopt;
  std::size_t cut = 0;
  for (const auto entry : writer_.take_loaded()) cut += recover_lock(entry, boot);
  bindings_.look_for_exits(time_.boot_time(now()));
  if (rebooted) log_(Priority::info, "the node has rebooted since the agent last ran");
  if (cut > 0)
    log_(Priority::warning,
         format("cut {} hold{} to a lowered max-ttl or max-hold", cut, cut == 1 ? "" : "s"));

  writer_.repair(head());
  last_write_ = now();
  if (!writer_.fault() && !writer_.store().has_reserve()) {
    log_(Priority::warning,
         "the disk has no room for the reserve: changes may fail when it is full");
  }
}

void LocalBackend::shut_down() {
  read_clocks();
  if (writer_.fault()) {
    writer_.repair(head());
  } else {
    writer_.commit({}, head());
  }
  if (const auto& fault = writer_.fault()) throw Failure(*fault);
  writer_.store().close();
}

}  // namespace nodelock::local
