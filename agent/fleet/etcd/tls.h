#pragma once

#include <string>

namespace nodelock::fleet {

/// Paths of PEM files; empty for none.
struct Tls {
  std::string ca;
  std::string certificate;
  std::string key;
};

}  // namespace nodelock::fleet
