#include "cli/rollout/flags/time_zone.h"

#include <cctz/zone_info_source.h>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace {

using Source = std::unique_ptr<cctz::ZoneInfoSource>;

/// cctz keeps the rules of each name for the life of the process. So the name that it gets ends in
/// a hash of the zone's file, and this hook removes the hash again before cctz opens the file.
Source open_without_hash(const std::string& name,
                         const std::function<Source(const std::string&)>& open) {
  return open(name.substr(0, name.rfind('#')));
}

}  // namespace

cctz_extension::ZoneInfoSourceFactory cctz_extension::zone_info_source_factory = open_without_hash;

namespace nodelock::rollout {

cctz::time_zone load_zone(const std::string& given) {
  std::string name = given;
  if (lower(given) == "local") {
    const char* variable = std::getenv("TZ");
    name = variable == nullptr ? "/etc/localtime" : *variable == '\0' ? "UTC" : variable;
    if (name.starts_with(':')) name.erase(0, 1);
  }
  if (lower(name) == "utc") return cctz::utc_time_zone();

  const std::string folder = environment("TZDIR").value_or("/usr/share/zoneinfo");
  const std::string path = name.starts_with('/') ? name : format("{}/{}", folder, name);
  const auto rules = read_file(path, limits::config_bytes);
  cctz::time_zone zone;
  if (!cctz::load_time_zone(rules ? format("{}#{}", path, std::hash<std::string>{}(*rules)) : name,
                            &zone))
    throw Failure(Code::invalid, format("'{}' is not a time zone such as Europe/Berlin", name));
  return zone;
}

bool host_is_on_utc() {
  tzset();
  const std::time_t now = std::time(nullptr);
  for (Micros ahead{}; ahead < 366 * 24h; ahead += 14 * 24h) {
    const std::time_t then = now + ahead / 1s;
    if (std::tm local{}; localtime_r(&then, &local) != nullptr && local.tm_gmtoff != 0)
      return false;
  }
  return true;
}

}  // namespace nodelock::rollout
