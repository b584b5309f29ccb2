#include "agent/fleet/kubernetes/objects.h"

#include "protocol/base/text.h"

namespace nodelock::fleet::kube {
namespace {

/// A name must be like one in the DNS, so only the hash tells two objects apart.
std::string object_name(std::string_view kind, std::string_view readable, std::string_view exact) {
  constexpr std::size_t most_readable = 40;
  std::string name = format("nodelock-{}-", kind);
  for (const char c : lower(readable.substr(0, most_readable))) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_plain || name.back() != '-') name += is_plain ? c : '-';
  }
  return format("{}{}{}", name, name.back() == '-' ? "" : "-", fingerprint(exact));
}

}  // namespace

Lease empty_counter() { return {.name = counter_name, .labels = {{"kind", "counter"}}}; }

Lease empty_bell(const std::string& node_id) {
  return {.name = object_name("bell", "", node_id), .labels = {{"kind", "bell"}}};
}

Lease empty_lock(const std::string& name, WallTime now) {
  return {.name = object_name("lock", name, name),
          .labels = labels_of_locks(name),
          .annotations = {{"name", name}},
          .renewed = now};
}

Lease empty_note(const std::string& topic, const std::string& id, const std::string& part,
                 WallTime now) {
  return {.name = object_name(topic, id, id + '\0' + part),
          .labels = labels_of_notes(topic, id),
          .annotations = {{"id", id}, {"part", part}},
          .renewed = now};
}

Texts labels_of_locks(const std::string& prefix) {
  Texts labels{{"kind", "lock"}};
  if (const std::size_t slash = prefix.find('/'); slash != std::string::npos)
    labels["under"] = fingerprint(prefix.substr(0, slash));
  return labels;
}

Texts labels_of_notes(const std::string& topic, const std::optional<std::string>& id) {
  Texts labels{{"kind", topic}};
  if (id) labels["id"] = fingerprint(*id);
  return labels;
}

bool is_abandoned(const Lease& lease, WallTime now) {
  return lease.renewed.value_or(WallTime{}) + 1min < now;
}

std::vector<Queued> queue_in(const Lease& lease, WallTime now) {
  std::vector<Queued> queue;
  const std::string text = lease.annotation("queue");
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t waiter = std::min(line.find('{'), line.size());
    const auto words = split(line.substr(0, waiter), " ");
    if (words.size() != 3) continue;
    const WallTime until{std::chrono::seconds{
        std::min<std::int64_t>(parse_number(words[2]).value_or(0), INT64_MAX >> 24)}};
    if (until > now)
      queue.push_back(
          {std::string(words[0]), std::string(words[1]), until, std::string(line.substr(waiter))});
  }
  return queue;
}

std::string text_of(const std::vector<Queued>& queue) {
  std::string text;
  for (const Queued& each : queue)
    text += format("{} {} {} {}\n", each.key, each.bell, each.until.time_since_epoch() / 1s,
                   each.waiter);
  return text;
}

std::string holders_in(const std::string& record) {
  constexpr std::size_t most_named = 5;
  const Record decoded = decode_record("", record);
  std::vector<std::string> names;
  if (decoded.halt) names.emplace_back("(halted)");
  for (const core::Hold& hold : decoded.holds) {
    const auto& node = hold.terms.party.node;
    if (names.size() < most_named)
      names.push_back(printable(format("{}@{}", hold.terms.owner, node ? node->name : "")));
  }
  return joined(names, ",") + (decoded.holds.size() > most_named ? ",..." : "");
}

}  // namespace nodelock::fleet::kube
