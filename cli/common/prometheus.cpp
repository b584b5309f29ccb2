#include "cli/common/prometheus.h"

#include <utility>

#include <array>
#include <charconv>

#include "protocol/base/text.h"

namespace nodelock::cli {

std::string in_seconds(Micros span) {
  std::array<char, 32> text{};
  const double seconds = std::chrono::duration<double>(span).count();
  return {text.data(),
          std::to_chars(text.begin(), text.end(), seconds, std::chars_format::fixed).ptr};
}

Prometheus& Prometheus::metric(std::string_view name, std::string_view help,
                               std::string_view type) {
  if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
  name_ = format("nodelock_{}", name);
  text_ += format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  return *this;
}

void Prometheus::sample(std::int64_t value, const Labels& labels, std::string_view suffix) {
  add(std::to_string(value), labels, suffix);
}

void Prometheus::seconds(Micros value, const Labels& labels, std::string_view suffix) {
  add(in_seconds(value), labels, suffix);
}

void Prometheus::add(const std::string& value, const Labels& labels, std::string_view suffix) {
  text_.append(name_).append(suffix);
  char separator = '{';
  for (const auto& [key, text] : labels) {
    text_ += format("{}{}=\"", std::exchange(separator, ','), key);
    for (const char c : printable(text)) {
      if (c == '"' || c == '\\') text_ += '\\';
      text_ += c;
    }
    text_ += '"';
  }
  text_ += format("{} {}\n", labels.empty() ? "" : "}", value);
}

}  // namespace nodelock::cli
