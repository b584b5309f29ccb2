#include "cli/rollout/report/reporter.h"

#include <doctest/doctest.h>

#include "cli/rollout/orders/notes.h"

namespace nodelock::rollout {
namespace {

/// Returns the topics of the first two posts of a row and its history, if each gets `answer`.
std::string topics_posted(const std::vector<PastAttempt>& history, const Result& answer) {
  Reporter reporter("reboot");
  reporter.learn({.id = "id", .handle = "handle"});
  reporter.report({.row = Row{.abilities = Abilities{}}}, history);
  std::string topics;
  for (const BootTime now : {BootTime{1min}, BootTime{1min + 10s}}) {
    const auto [number, request] = reporter.advance(now).requests.at(0);
    topics += std::get<Post>(request).topic + ' ';
    reporter.on_answer(number, answer, now);
  }
  return topics;
}

TEST_CASE("an attempt is in the history before the row says how it has ended") {
  CHECK(topics_posted({{.number = 1}}, Note{.id = "id"}) == "attempts nodes ");
}

TEST_CASE("a row does not wait for a backlog of attempts, or for one that is refused") {
  CHECK(topics_posted({{.number = 1}, {.number = 2}}, Note{.id = "id"}) == "nodes attempts ");
  CHECK(topics_posted({{.number = 1}}, Error{Code::limit}) == "attempts nodes ");
}

}  // namespace
}  // namespace nodelock::rollout
