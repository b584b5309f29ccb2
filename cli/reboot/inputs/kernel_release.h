// Which of two kernels is the newer one.
#pragma once

#include <cstring>
#include <string>

namespace nodelock::reboot {

/// Compares releases such as 6.1.0-28-amd64. Two flavours of one version are equally new.
inline bool is_newer_kernel(const std::string& release, const std::string& other) {
  const auto version_of = [](const std::string& text) {
    const std::string start = text.substr(0, text.find_first_not_of("0123456789.-"));
    return start.substr(0, start.find_last_not_of(".-") + 1);
  };
  const auto letters_of = [](std::string text) {
    std::erase_if(text, [](char c) { return c < 'a' || c > 'z'; });
    return text;
  };
  const int order = strverscmp(version_of(release).c_str(), version_of(other).c_str());
  if (order != 0) return order > 0;
  return letters_of(release) == letters_of(other) && strverscmp(release.c_str(), other.c_str()) > 0;
}

}  // namespace nodelock::reboot
