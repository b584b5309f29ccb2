// The addresses of the servers' hosts, looked up in the background.
//
// libcurl counts a lookup against a transfer's timeout, and forgets a lookup that it has given up.
// With a slow name server, no transfer would ever succeed.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "protocol/base/time.h"

namespace nodelock::fleet {

class Addresses {
 public:
  /// Returns the last known addresses as a line for CURLOPT_RESOLVE, or "" if there are none yet.
  /// If they are old, it starts a new lookup, and does not wait for it.
  std::string entry_for(const std::string& url);

 private:
  struct Host {
    std::string name;
    std::string port;
    std::mutex mutex;
    std::string addresses;
    BootTime look_up_at;  ///< BootTime::max() during a lookup
  };

  static void look_up(const std::shared_ptr<Host>& host);

  std::map<std::string, std::shared_ptr<Host>> hosts_;  ///< by URL; null if it has no name
};

}  // namespace nodelock::fleet
