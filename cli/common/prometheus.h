// Metrics in Prometheus's text format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock::cli {

class Prometheus {
 public:
  using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

  /// Every sample has the `common` labels.
  explicit Prometheus(Labels common = {}) : common_(std::move(common)) {}

  /// Begins the metric nodelock_`name`. It is a counter if the name ends in _total, and otherwise a
  /// gauge, unless `type` is given.
  Prometheus& metric(std::string_view name, std::string_view help, std::string_view type = {});
  /// Adds a sample to the metric that was begun last. A histogram's samples have a `suffix`.
  void sample(std::int64_t value, const Labels& labels = {}, std::string_view suffix = {});
  void seconds(Micros value, const Labels& labels = {}, std::string_view suffix = {});

  const std::string& text() const { return text_; }

 private:
  void add(const std::string& value, Labels labels, std::string_view suffix);

  Labels common_;
  std::string name_;
  std::string text_;
};

std::string in_seconds(Micros span);

}  // namespace nodelock::cli
