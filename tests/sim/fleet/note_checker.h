// Checks that no write of a note takes effect after a later one has been acknowledged. Each note
// has one client, which waits for each answer or gives up before it asks again.
#pragma once

#include "tests/sim/fleet/checker.h"

namespace nodelock::sim {

class NoteChecker {
 public:
  /// A write that is asked for may land at any time from now on.
  void asked(const Question& question) {
    if (const auto* post = std::get_if<Post>(&question.request)) {
      notes_[*post->id].may_exist = true;
      notes_[*post->id].is_fenced = false;
    }
    if (const auto* unpost = std::get_if<Unpost>(&question.request))
      notes_[unpost->id].may_be_missing = true;
  }

  /// Throws Violation.
  void answered(const std::string& id, const Question& question, const Result& result) {
    if (std::holds_alternative<Error>(result)) return;
    Possible& possible = notes_[id];
    if (std::holds_alternative<Post>(question.request)) possible.may_be_missing = false;
    if (const auto* unpost = std::get_if<Unpost>(&question.request)) {
      possible.is_fenced = true;
      if (!unpost->id.empty()) possible.may_exist = false;
    }
    const auto* page = std::get_if<NotePage>(&result);
    if (page == nullptr) return;
    const bool exists = std::any_of(page->notes.begin(), page->notes.end(),
                                    [&](const Note& note) { return note.id == id; });
    if (exists && !possible.may_exist)
      throw Violation(id + " is back, though its removal was acknowledged");
    if (!exists && !possible.may_be_missing)
      throw Violation(id + " is gone, though its post was acknowledged");
    if (!exists && possible.is_fenced) possible.may_exist = false;
  }

 private:
  struct Possible {
    bool may_exist = false;
    bool may_be_missing = true;
    bool is_fenced = false;  ///< no post is on its way any more
  };

  std::map<std::string, Possible> notes_;
};

}  // namespace nodelock::sim
