#include "cli/reboot/settings/config.h"

#include <sys/stat.h>

#include <cerrno>

#include "cli/rollout/flags/time_zone.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/config_file.h"

namespace nodelock::reboot {

Config::Config(const CommandLine& line, const std::optional<std::string>& last_good_text)
    : line_(line),
      fault_(line.config_fault.empty() ? line.zone_fault : line.config_fault),
      watch_({.text = line.config_text, .fault = read().fault}) {
  const bool has_lost_its_text = read().is_blank() && !trim(last_good_text.value_or("")).empty() &&
                                 line.config_path != "/dev/null";
  if (!ever_good()) {
    fall_back_on(last_good_text);
  } else if (has_lost_its_text && fall_back_on(last_good_text)) {
    fault_ = line_.zone_fault;
    watch_.ignore();
  }
}

void Config::follow_coordinator(const std::optional<std::string>& last_good_text) {
  if (read().is_blank() && fall_back_on(last_good_text)) fault_ = line_.zone_fault;
}

/// Returns false if there is no text, or if it does not fit today's flags.
bool Config::fall_back_on(const std::optional<std::string>& text) {
  if (!text) return false;
  try {
    CommandLine earlier(line_.arguments, text);
    earlier.require_good_config();
    line_ = std::move(earlier);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

ConfigReading Config::read() const {
  struct stat file{};
  ConfigReading reading{.missing = stat(line_.config_path.c_str(), &file) != 0 && errno == ENOENT};
  reading.written = file.st_ctim.tv_sec * 1'000'000'000 + file.st_ctim.tv_nsec;
  try {
    // A pipe, as in --config <(command), can be read only once.
    reading.text = S_ISFIFO(file.st_mode)
                       ? line_.config_text
                       : read_config_text(line_.config_path, line_.config_required);
  } catch (const Failure& failure) {
    reading.fault = failure.what();
  }
  return reading;
}

void Config::refresh(bool hup) {
  if (const ConfigReading reading = read(); watch_.update(reading, hup, boot_now())) adopt(reading);

  try {
    Calendar& calendar = line_.settings.calendar;
    const cctz::time_zone zone = rollout::load_zone(line_.settings.zone_name);
    if (zone != calendar.zone()) ++version_;
    calendar.set_zone(zone);
  } catch (const Failure&) {
    return;  // the zone's file is being replaced, so its last rules stay
  }
}

void Config::adopt(const ConfigReading& reading) {
  ++version_;
  fault_ = reading.fault;
  if (!fault_.empty()) return;
  try {
    CommandLine fresh(line_.arguments, reading.text);
    fresh.require_good_config();
    if (!fresh.zone_fault.empty()) throw Failure(Code::config, fresh.zone_fault);
    // Orders would go to the new folder, where this process does not look for them.
    if (fresh.settings.state_dir != line_.settings.state_dir) {
      throw Failure(Code::config, format("{}: a new state-dir needs a restart of the service",
                                         fresh.config_path));
    }
    line_ = std::move(fresh);
  } catch (const Failure& failure) {
    fault_ = failure.what();
  }
}

}  // namespace nodelock::reboot
