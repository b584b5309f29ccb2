// Decides when a changed config file replaces the settings of a running coordinator. No I/O.
#pragma once

#include <optional>
#include <string>

#include "protocol/base/time.h"

namespace nodelock::reboot {

constexpr Micros time_to_stand_still = 5s;

/// One look at the config file.
struct ConfigReading {
  std::string text;   ///< empty if the file is missing
  std::string fault;  ///< why the file cannot be used, if it cannot be read
  bool missing = false;
  std::int64_t written = 0;  ///< changes with every write

  bool is_blank() const;
  bool operator==(const ConfigReading&) const = default;
};

class ConfigWatch {
 public:
  enum class State : std::uint8_t {
    steady,    ///< the settings come from the file as it is
    changing,  ///< the file has changed, and has not stood still for long enough
    ignored,   ///< the file is empty or missing, so the earlier settings stay
  };

  explicit ConfigWatch(ConfigReading first) : last_(std::move(first)) {}

  /// Returns whether `reading` replaces the settings now. `hup` means that a person asks for that.
  bool update(const ConfigReading& reading, bool hup, BootTime now);

  /// For a file that is empty or missing at the start.
  void ignore() { state_ = State::ignored; }

  State state() const { return state_; }
  /// While the file is changing, returns when it will have stood still for long enough.
  std::optional<BootTime> still_at() const;

 private:
  State state_ = State::steady;
  ConfigReading last_;
  BootTime changed_at_;
};

}  // namespace nodelock::reboot
