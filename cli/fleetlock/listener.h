#pragma once

#include <string>

#include "protocol/os/fd.h"

namespace nodelock::fleetlock {

/// Throws Failure(invalid) unless `text` is like 127.0.0.1:3333 or [::1]:3333.
void check_address(const std::string& text);
/// The listening socket that systemd has passed, or else a new one at `address`. Throws Failure.
Fd listen_at(const std::string& address);
/// Where `socket` listens, for the log.
std::string address_of(const Fd& socket);

}  // namespace nodelock::fleetlock
