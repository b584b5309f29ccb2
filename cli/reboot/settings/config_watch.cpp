#include "cli/reboot/settings/config_watch.h"

#include "protocol/base/text.h"

namespace nodelock::reboot {

bool ConfigReading::is_blank() const { return missing || (fault.empty() && trim(text).empty()); }

bool ConfigWatch::update(const ConfigReading& reading, bool hup, BootTime now) {
  // Writing the text that is in force changes nothing. But once the file is changing, every write
  // shows that the writer is still at work.
  const bool same_content = reading.text == last_.text && reading.fault == last_.fault;
  if (state_ == State::changing ? reading != last_ : !same_content) {
    state_ = State::changing;
    changed_at_ = now;
  }
  last_ = reading;

  if (state_ == State::steady) return false;
  if (!hup && now < changed_at_ + time_to_stand_still) return false;
  state_ = hup || !reading.is_blank() ? State::steady : State::ignored;
  return state_ == State::steady;
}

std::optional<BootTime> ConfigWatch::still_at() const {
  if (state_ != State::changing) return std::nullopt;
  return changed_at_ + time_to_stand_still;
}

}  // namespace nodelock::reboot
