// The latest events, encoded once, which each watcher reads at its own pace.
#pragma once

#include <deque>
#include <string>

#include "protocol/base/limits.h"
#include "protocol/wire/codec.h"

namespace nodelock::agent {

class EventFeed {
 public:
  struct Item {
    std::string name;
    std::string bytes;

    std::size_t size() const { return 128 + name.size() + bytes.size(); }
  };

  /// Events are numbered in the order in which they were added. These are the ones that are kept.
  std::uint64_t begin() const { return first_; }
  std::uint64_t end() const { return first_ + items_.size(); }
  const Item& at(std::uint64_t number) const { return items_[number - first_]; }

  /// The seq of an event, even of one that is no longer kept.
  std::int64_t seq_of(std::uint64_t number) const {
    return next_seq_ - static_cast<std::int64_t>(end() - number);
  }

  void add(const Event& event) {
    next_seq_ = event.seq + 1;
    Item& item = items_.emplace_back(Item{event.name});
    encode_event(item.bytes, event);
    for (bytes_ += item.size(); bytes_ > limits::unsent_event_bytes; ++first_) {
      bytes_ -= items_.front().size();
      items_.pop_front();
    }
  }

 private:
  std::deque<Item> items_;
  std::uint64_t first_ = 0;
  std::int64_t next_seq_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace nodelock::agent
