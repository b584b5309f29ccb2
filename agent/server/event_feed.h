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

  void add(const Event& event) {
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
  std::size_t bytes_ = 0;
};

}  // namespace nodelock::agent
