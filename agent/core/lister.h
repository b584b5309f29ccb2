#pragma once

#include <string>
#include <utility>

#include "agent/core/view.h"

namespace nodelock::core {

/// Fills one page of `list`, from where its cursor points.
class Lister {
 public:
  explicit Lister(const List& request);

  /// No name below this is wanted.
  const std::string& first_name() const { return first_name_; }
  bool wants(const std::string& name) const { return name.starts_with(prefix_); }
  /// Call it with rising names. Returns false, with the page's cursor set, once the page is full.
  bool add(const View& view, std::size_t waiting);
  /// Ends the page early; the next starts at the lock `name`.
  void come_back_to(const std::string& name) {
    stop_before(name, name == first_name_ ? first_token_ : 0);
  }
  HoldPage take() { return std::move(page_); }

 private:
  void stop_before(const std::string& name, Token token);
  bool has_room(const std::string& name, Token token);

  std::string prefix_;
  std::string first_name_;
  Token first_token_ = 0;
  std::size_t items_left_;
  std::size_t locks_left_;
  std::size_t bytes_ = 0;
  HoldPage page_;
};

}  // namespace nodelock::core
