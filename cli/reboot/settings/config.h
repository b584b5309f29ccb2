// The settings in force, which follow the config file.
#pragma once

#include "cli/reboot/settings/command_line.h"

namespace nodelock::reboot {

class Config {
 public:
  /// If the file is bad, the settings come from `last_good_text`, which a coordinator has kept.
  Config(const CommandLine& line, const std::optional<std::string>& last_good_text);

  /// Reads the file again. Returns whether the settings have changed.
  bool refresh();

  /// The last good ones. If there are none, those that the good lines of the file give.
  const CommandLine& line() const { return line_; }
  bool ever_good() const { return line_.config_fault.empty(); }
  /// What is wrong with the file now, if anything.
  const std::string& fault() const { return fault_; }

 private:
  CommandLine line_;
  std::string fault_;
};

}  // namespace nodelock::reboot
