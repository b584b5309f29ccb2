// What `check` has found.
#pragma once

#include "cli/reboot/commands/json.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

class CheckReport {
 public:
  /// For what makes a reboot go wrong, or never come.
  void error(const std::string& problem, const std::string& advice) {
    has_error_ = true;
    add("error", problem, advice);
  }
  void warning(const std::string& problem, const std::string& advice) {
    add("warning", problem, advice);
  }

  void add_warnings_of(const Stats& fleet) {
    for (const std::string& each : fleet.store_warnings.value_or(std::vector<std::string>()))
      warning(each, "");
  }

  bool has_error() const { return has_error_; }

  /// Prints a line for each finding, and returns the exit code.
  int print(bool json) const {
    cli::print(json ? json_ : text_.empty() ? "no mistake was found\n" : text_);
    return has_error_ ? exit_code(Code::config) : 0;
  }

 private:
  void add(const char* severity, const std::string& problem, const std::string& advice) {
    text_ += printable(format("{}: {}{}{}", severity, problem, advice.empty() ? "" : "; ", advice));
    text_ += '\n';
    json_ +=
        Document{{"severity", severity}, {"problem", problem}, {"advice", text_or_null(advice)}}
            .line();
  }

  bool has_error_ = false;
  std::string text_;
  std::string json_;
};

}  // namespace nodelock::reboot
