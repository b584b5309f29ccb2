// What it takes to reach the store, and the checks that refuse at the start what can never work.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/base/time.h"

namespace nodelock::fleet {

/// Paths of files; empty for none. They are read again whenever they are needed.
struct Access {
  std::string ca;
  std::string certificate;
  std::string key;
  std::string credentials;

  bool has_tls_files() const { return !ca.empty() || !certificate.empty() || !key.empty(); }
};

struct Credentials {
  std::string user;
  std::string password;

  bool operator==(const Credentials&) const = default;
};

// These throw Failure(invalid), which names what is wrong.
/// Returns the URL without a slash at its end.
std::string checked_url(std::string_view text);
void check_certificates(const std::string& path);
void check_key_pair(const Access& access);
Credentials read_credentials(const std::string& path);
void check_token(const std::string& path);

/// Returns the bearer token in the text of a file, or "" if it is not one word.
std::string token_in(std::string_view text);
std::string url_escaped(const std::string& text);

/// Returns when the last of the certificates in a file ends. A file of CAs may have old ones too.
std::optional<WallTime> end_of_certificates(const std::string& path);
bool is_plain_to_another_host(const std::string& url);

}  // namespace nodelock::fleet
