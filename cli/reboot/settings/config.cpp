#include "cli/reboot/settings/config.h"

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

Config::Config(const CommandLine& line, const std::optional<std::string>& last_good_text)
    : line_(line), fault_(line.config_fault) {
  if (ever_good() || !last_good_text) return;
  try {
    if (CommandLine earlier(line.arguments, last_good_text); earlier.config_fault.empty())
      line_ = std::move(earlier);
  } catch (const Failure&) {
    return;  // that text does not fit today's flags
  }
}

bool Config::refresh() {
  if (fault_.empty() && read_file(line_.config_path, limits::config_bytes) == line_.config_text)
    return false;
  try {
    CommandLine fresh(line_.arguments);
    fresh.require_good_config();
    // Orders would go to the new folder, where this process does not look for them.
    if (fresh.settings.state_dir != line_.settings.state_dir) {
      throw Failure(Code::config, format("{}: a new state-dir needs a restart of the service",
                                         fresh.config_path));
    }
    const bool changed = !ever_good() || fresh.config_text != line_.config_text;
    line_ = std::move(fresh);
    fault_.clear();
    return changed;
  } catch (const Failure& failure) {
    fault_ = failure.what();
    return false;
  }
}

}  // namespace nodelock::reboot
