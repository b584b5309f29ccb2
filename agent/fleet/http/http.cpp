#include "agent/fleet/http/http.h"

#include <curl/curl.h>

#include "protocol/base/check.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

constexpr long connect_timeout_ms = 1000;

std::size_t append(char* bytes, std::size_t, std::size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return size;
}

}  // namespace

Http::Http(agent::Loop& loop, Access access)
    : loop_(loop),
      access_(std::move(access)),
      alarm_(loop, [this] { act(CURL_SOCKET_TIMEOUT, 0); }),
      multi_(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : nullptr) {
  invariant(multi_ != nullptr, "libcurl starts");
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timeout);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 16L);
}

Http::~Http() {
  pollers_.clear();
  curl_multi_cleanup(multi_);
  curl_global_cleanup();
}

int Http::on_socket(CURL*, curl_socket_t socket, int what, void* self, void*) {
  Http& http = *static_cast<Http*>(self);
  if (what == CURL_POLL_REMOVE) {
    http.pollers_.erase(socket);
    return 0;
  }
  const int wanted = ((what & CURL_POLL_IN) != 0 ? UV_READABLE : 0) |
                     ((what & CURL_POLL_OUT) != 0 ? UV_WRITABLE : 0);
  const auto on_ready = [&http, socket](int events) {
    http.act(socket, ((events & UV_READABLE) != 0 ? CURL_CSELECT_IN : 0) |
                         ((events & UV_WRITABLE) != 0 ? CURL_CSELECT_OUT : 0) |
                         ((events & agent::Poller::failed) != 0 ? CURL_CSELECT_ERR : 0));
  };
  http.pollers_.try_emplace(socket, http.loop_, socket, wanted, on_ready)
      .first->second.watch(wanted);
  return 0;
}

int Http::on_timeout(CURLM*, long milliseconds, void* self) {
  Http& http = *static_cast<Http*>(self);
  // libcurl rounds down, and would not ask again if it were woken early.
  const Millis wait{milliseconds + (milliseconds > 0 ? 1 : 0)};
  http.alarm_.set(milliseconds < 0 ? std::nullopt : std::optional(boot_now() + wait));
  return 0;
}

void Http::act(curl_socket_t socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    Transfer* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    transfer->result_ = message->data.result;
  }
}

Transfer::Transfer(Http& http, const std::string& server, const std::string& path,
                   std::string request, const std::vector<std::string>& headers, Millis timeout,
                   std::string_view method)
    : http_(http),
      request_(std::move(request)),
      error_(CURL_ERROR_SIZE, '\0'),
      headers_(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all),
      addresses_(nullptr, curl_slist_free_all),
      easy_(curl_easy_init(), curl_easy_cleanup) {
  curl_slist_append(headers_.get(), method == "PATCH" ? "Content-Type: application/merge-patch+json"
                                                      : "Content-Type: application/json");
  for (const std::string& header : headers) curl_slist_append(headers_.get(), header.c_str());
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(easy_.get(), option, value);
  };
  const auto set_file = [&](CURLoption option, const std::string& file) {
    if (!file.empty()) set(option, file.c_str());
  };
  set(CURLOPT_URL, (server + path).c_str());
  if (const std::string entry = http.addresses_.entry_for(server); !entry.empty()) {
    addresses_.reset(curl_slist_append(nullptr, entry.c_str()));
    set(CURLOPT_RESOLVE, addresses_.get());
  }
  set(CURLOPT_PROXY, "");  // a proxy would put its own clock in the Date header
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_HTTPHEADER, headers_.get());
  if (method != "GET") set(CURLOPT_POSTFIELDS, request_.c_str());
  set(CURLOPT_CUSTOMREQUEST, std::string(method).c_str());
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &body);
  set(CURLOPT_HEADERFUNCTION, append);
  set(CURLOPT_HEADERDATA, &reply_headers_);
  set(CURLOPT_ERRORBUFFER, error_.data());
  set(CURLOPT_PRIVATE, this);
  set(CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  set(CURLOPT_QUICK_EXIT, 1L);  // or ending a transfer would wait for a slow lookup of its host
  set(CURLOPT_CA_CACHE_TIMEOUT, 0L);  // a new CA in its file counts from the next connection on
#endif
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeout.count()));
  set_file(CURLOPT_CAINFO, http.access_.ca);
  if (!http.access_.ca.empty())
    set(CURLOPT_CAPATH, nullptr);  // that CA alone, not the system's too
  set_file(CURLOPT_SSLCERT, http.access_.certificate);
  set_file(CURLOPT_SSLKEY, http.access_.key);
  curl_multi_add_handle(http.multi_, easy_.get());
}

Transfer::~Transfer() { curl_multi_remove_handle(http_.multi_, easy_.get()); }

std::optional<std::string> Transfer::failure() const {
  if (result_ == CURLE_OK) return std::nullopt;
  return error_.front() != '\0' ? error_.substr(0, error_.find('\0'))
                                : curl_easy_strerror(static_cast<CURLcode>(*result_));
}

/// Under TLS 1.3, a server's refusal of the client's certificate comes as an alert after the
/// handshake.
bool Transfer::failed_on_certificates() const {
  const std::string text = failure().value_or("");
  return result_ == CURLE_PEER_FAILED_VERIFICATION || result_ == CURLE_SSL_CERTPROBLEM ||
         (text.find("alert") != std::string::npos &&
          (text.find("certificate") != std::string::npos ||
           text.find("unknown ca") != std::string::npos));
}

int Transfer::status() const {
  long status = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

void Transfer::ask_for_certificate() {
  curl_easy_setopt(easy_.get(), CURLOPT_CERTINFO, 1L);
  curl_easy_setopt(easy_.get(), CURLOPT_FRESH_CONNECT, 1L);
  curl_easy_setopt(easy_.get(), CURLOPT_FORBID_REUSE, 1L);
  curl_easy_setopt(easy_.get(), CURLOPT_SSL_SESSIONID_CACHE, 0L);
}

std::optional<WallTime> Transfer::certificate_ends() const {
  constexpr std::string_view key = "Expire date:";
  curl_certinfo* chain = nullptr;
  curl_easy_getinfo(easy_.get(), CURLINFO_CERTINFO, &chain);
  std::optional<WallTime> first;
  for (int i = 0; chain != nullptr && i < chain->num_of_certs; ++i) {
    for (const curl_slist* item = chain->certinfo[i]; item != nullptr; item = item->next) {
      if (!std::string_view(item->data).starts_with(key)) continue;
      const WallTime end{std::chrono::seconds{curl_getdate(item->data + key.size(), nullptr)}};
      first = std::min(first.value_or(end), end);
    }
  }
  return first;
}

Millis Transfer::retry_after() const {
  curl_off_t seconds = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &seconds);
  return std::chrono::seconds{std::clamp<curl_off_t>(seconds, 0, 3600)};
}

std::optional<WallTime> Transfer::date() const {
  constexpr std::string_view name = "\ndate:";
  const std::size_t at = lower(reply_headers_).rfind(name);
  if (at == std::string::npos) return std::nullopt;
  const std::size_t start = at + name.size();
  const std::string value = reply_headers_.substr(start, reply_headers_.find('\r', start) - start);
  const time_t seconds = curl_getdate(value.c_str(), nullptr);
  return seconds < 0 ? std::nullopt : std::optional(WallTime{std::chrono::seconds{seconds}});
}

}  // namespace nodelock::fleet
