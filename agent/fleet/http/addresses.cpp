#include "agent/fleet/http/addresses.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <netdb.h>
#include <array>
#include <thread>

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

constexpr Micros lifetime = 1min;
constexpr Micros pause_after_failure = 2s;

std::string part_of(const std::string& url, CURLUPart part) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

}  // namespace

void Addresses::look_up(const std::shared_ptr<Host>& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  std::string addresses;
  if (getaddrinfo(host->name.c_str(), nullptr, &hints, &found) == 0) {
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
      std::array<char, NI_MAXHOST> text{};
      getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                  NI_NUMERICHOST);
      addresses += addresses.empty() ? "" : ",";
      addresses += each->ai_family == AF_INET6 ? format("[{}]", text.data()) : text.data();
    }
    freeaddrinfo(found);
  }
  const std::lock_guard lock(host->mutex);
  host->look_up_at = boot_now() + (addresses.empty() ? pause_after_failure : lifetime);
  if (!addresses.empty()) host->addresses = addresses;
}

std::string Addresses::entry_for(const std::string& url) {
  const auto [entry, is_new] = hosts_.try_emplace(url);
  std::shared_ptr<Host>& host = entry->second;
  if (is_new) {
    const std::string name = part_of(url, CURLUPART_HOST);
    if (in_addr number{}; name.starts_with('[') || inet_pton(AF_INET, name.c_str(), &number) == 1)
      return "";
    host = std::make_shared<Host>();
    host->name = name;
    host->port = part_of(url, CURLUPART_PORT);
  }
  if (!host) return "";

  const std::lock_guard lock(host->mutex);
  if (boot_now() >= host->look_up_at) {
    host->look_up_at = BootTime::max();
    std::thread(look_up, host).detach();
  }
  return host->addresses.empty() ? "" : format("{}:{}:{}", host->name, host->port, host->addresses);
}

}  // namespace nodelock::fleet
