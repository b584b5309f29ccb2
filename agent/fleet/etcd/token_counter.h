// The next-token key, as last seen.
//
// Tokens need only rise. So a grant does not swap the counter: it picks a token, and requires that
// the counter has not passed it.
#pragma once

#include <algorithm>

#include "agent/fleet/etcd/kv.h"
#include "protocol/base/text.h"

namespace nodelock::fleet {

class TokenCounter {
 public:
  TokenCounter(std::string key, Token first) : key_(std::move(key)), next_(first) {}

  void learn_from(const kv::Entry& entry) {
    const auto stored = entry.revision == 0 ? 1 : parse_number(entry.value);
    damaged_ = !stored || *stored > INT64_MAX / 4 * 3;
    if (damaged_) return;
    revision_ = entry.revision;
    padded_ = entry.value == padded(*stored);
    next_ = std::max(next_, stored_ = *stored);
  }

  std::optional<Error> fault() const {
    if (!damaged_) return std::nullopt;
    return Error{.code = Code::storage,
                 .message = format("the key {} in etcd is not a token", printable(key_))};
  }
  bool has_passed(Token token) const { return stored_ > token; }

  Token next() const { return next_; }

  /// Makes `swap` grant the tokens from `first` up to `end`, and sets them aside.
  void claim(Token first, Token end, kv::Swap& swap) {
    // Values compare as bytes. A counter that version 0.1 has stored has no zeros in front.
    swap.conditions.push_back(padded_ ? kv::Condition(kv::Below{key_, padded(first + 1)})
                                      : kv::Unchanged{key_, revision_});
    swap.changes.emplace_back(kv::Put{key_, padded(end)});
    next_ = std::max(next_, end);
  }
  void claim_succeeded() { padded_ = true; }
  void claim_failed(Token first, Token end) {
    next_ = next_ == end ? std::max(first, stored_) : next_;
  }

 private:
  static std::string padded(Token token) { return format("{:019}", token); }

  std::string key_;
  Token next_;
  Token stored_ = 1;
  kv::Revision revision_ = 0;
  bool padded_ = false;
  bool damaged_ = false;
};

}  // namespace nodelock::fleet
