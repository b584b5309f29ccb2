// The settings in force, which follow the config file.
#pragma once

#include "cli/reboot/settings/command_line.h"
#include "cli/reboot/settings/config_watch.h"

namespace nodelock::reboot {

class Config {
 public:
  /// If the file is bad or empty, the settings come from `last_good_text`, which a coordinator has
  /// kept.
  Config(const CommandLine& line, const std::optional<std::string>& last_good_text);

  /// For a command that runs beside a coordinator. If the file is empty or missing, that
  /// coordinator still goes by `last_good_text`, so the command does too.
  void follow_coordinator(const std::optional<std::string>& last_good_text);

  /// Reads the file and the time zone again. `hup` means that a person asks for that.
  void refresh(bool hup);
  /// Rises whenever the settings or the fault change.
  std::int64_t version() const { return version_; }
  const ConfigWatch& watch() const { return watch_; }

  /// The last good settings. If there are none, these are what the good lines of the file give.
  const CommandLine& line() const { return line_; }
  bool ever_good() const { return line_.config_fault.empty(); }
  /// What is wrong with the file, if anything.
  const std::string& fault() const { return fault_; }

 private:
  ConfigReading read() const;
  void adopt(const ConfigReading& reading);
  bool fall_back_on(const std::optional<std::string>& text);

  CommandLine line_;
  std::string fault_;
  ConfigWatch watch_;
  std::int64_t version_ = 0;
};

}  // namespace nodelock::reboot
