#include "cli/common/prometheus.h"

#include <utility>

#include <array>
#include <charconv>

#include "protocol/base/text.h"

namespace nodelock::cli {
namespace {

/// Returns printable text, which differs for different texts. For that, it escapes a backslash
/// which would read as the start of an escape.
std::string label_of(std::string_view text) {
  std::string label;
  for (std::size_t slash = 0; (slash = text.find('\\')) != std::string_view::npos;) {
    label += printable(text.substr(0, slash));
    text.remove_prefix(slash + 1);
    label += text.find_first_of("nux") == 0 ? "\\x5c" : "\\";
  }
  return label + printable(text);
}

}  // namespace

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

void Prometheus::add(const std::string& value, Labels labels, std::string_view suffix) {
  labels.insert(labels.begin(), common_.begin(), common_.end());
  text_.append(name_).append(suffix);
  char separator = '{';
  for (const auto& [key, text] : labels) {
    text_ += format("{}{}=\"", std::exchange(separator, ','), key);
    for (const char c : label_of(text)) {
      if (c == '"' || c == '\\') text_ += '\\';
      text_ += c;
    }
    text_ += '"';
  }
  text_ += format("{} {}\n", labels.empty() ? "" : "}", value);
}

}  // namespace nodelock::cli
