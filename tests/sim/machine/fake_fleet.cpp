#include "tests/sim/machine/fake_fleet.h"

#include "protocol/base/text.h"

namespace nodelock::sim {

Note FakeFleet::shown(const Stored& stored, Micros now) {
  Note note = stored.note;
  note.age = to_millis(now - stored.written_at);
  if (stored.silent_at != Micros::max()) note.silent = stored.silent_at <= now;
  if (stored.ends_at != Micros::max()) note.remaining = to_millis(stored.ends_at - now);
  if (note.silent == true)
    note.remaining = to_millis(stored.silent_at + limits::keep_silent_note - now);
  return note;
}

Note FakeFleet::post(std::size_t node, const Post& request, Micros now) {
  const std::string name = std::to_string(node);
  const std::string id = request.id.value_or(name);
  Stored& stored = notes_[{request.topic, id, request.part}];
  if (stored.note.text != request.text) {
    stored = {{id, request.part, request.text, name}, now};
    if (request.ttl) stored.ends_at = now + *request.ttl;
  }
  if (request.silent_after) stored.silent_at = now + *request.silent_after;
  return shown(stored, now);
}

Result FakeFleet::serve(std::size_t node, const Request& request, Micros now) {
  std::erase_if(notes_, [&](const auto& entry) { return entry.second.ends_at <= now; });
  if (std::holds_alternative<Ping>(request))
    return Pong{.node_id = std::to_string(node), .node = std::to_string(node)};
  if (const auto* await = std::get_if<AwaitNotes>(&request)) {
    std::string all;
    for (const auto& [key, stored] : notes_) {
      if (std::get<0>(key) == await->topic && stored.note.id == await->id.value_or(stored.note.id))
        all += stored.note.text;
    }
    return Named{fingerprint(all)};
  }
  if (const auto* list = std::get_if<List>(&request))
    return shows_rows ? agent.list(*list) : HoldPage{};
  if (const auto* posted = std::get_if<Post>(&request)) {
    if (!shows_rows && posted->topic != "orders") return Note{std::to_string(node)};
    return post(node, *posted, now);
  }
  if (const auto* unpost = std::get_if<Unpost>(&request)) {
    const auto removed = std::erase_if(notes_, [&](const auto& entry) {
      const auto& [topic, id, part] = entry.first;
      return topic == unpost->topic && id == unpost->id && part == unpost->part.value_or(part);
    });
    return removed > 0 ? Named{unpost->id} : Named{};
  }
  const auto& read = std::get<ReadNotes>(request);
  NotePage page;
  for (const auto& [key, stored] : notes_) {
    if (std::get<0>(key) == read.topic && stored.note.id == read.id.value_or(stored.note.id))
      page.notes.push_back(shown(stored, now));
  }
  return page;
}

}  // namespace nodelock::sim
