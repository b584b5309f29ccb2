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
      time_(anchor_of(writer_.store().stored_head()), host.boot_id(), host.read_clocks()),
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

void LocalBackend::recover() {
  const auto& stored = writer_.store().stored_head();
  const bool rebooted = stored && stored->anchor.boot_id != time_.anchor().boot_id;
  read_clocks();
  std::size_t cut = 0;
  for (const auto entry : writer_.take_loaded()) {
    core::Lock& lock = entry->second.lock;
    context_.usage.holds += lock.holds.size();
    context_.usage.halts += lock.halt ? 1 : 0;
    for (const core::Hold& hold : lock.holds)
      context_.usage.bytes += core::bytes_of(entry->first, hold);
    core::Decision decision(entry->first, lock, context_, outcome_);
    if (rebooted) decision.rebooted(time_.booted());
    std::set<core::Process> ended;
    for (const core::Hold& hold : lock.holds) {
      const core::Process process = hold.terms.process;
      if (process.pid != 0 && !bindings_.restore(process, entry->first)) ended.insert(process);
    }
    for (const core::Process process : ended) decision.process_exited(process);
    cut += decision.enforce_limits();
    table_.reindex(entry);

    number_changes();
    writer_.defer(outcome_.changes);
    for (const core::Change& change : outcome_.changes) event_log_.add(change.event, now());
    outcome_ = {};
  }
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
