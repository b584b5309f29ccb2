// libcurl on the agent's loop. Nothing calls back: a transfer is looked at in each turn.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/fleet/http/access.h"
#include "agent/fleet/http/addresses.h"
#include "agent/server/loop.h"

struct curl_slist;

namespace nodelock::fleet {

/// Must outlive its transfers.
class Http {
 public:
  Http(agent::Loop& loop, Access access);
  ~Http();
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;

 private:
  friend class Transfer;

  static int on_socket(void* easy, int socket, int what, void* self, void*);
  static int on_timeout(void* multi, long milliseconds, void* self);
  void act(int socket, int events);

  agent::Loop& loop_;
  Access access_;
  Addresses addresses_;
  std::map<int, agent::Poller> pollers_;
  agent::Alarm alarm_;
  void* multi_;  ///< a CURLM
};

/// One request. Destroying it cancels it.
class Transfer {
 public:
  /// A `timeout` of 0 is none, for a stream.
  Transfer(Http& http, const std::string& server, const std::string& path, std::string request,
           const std::vector<std::string>& headers, Millis timeout,
           std::string_view method = "POST");
  ~Transfer();
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  /// Call this right after the start. The request then gets a connection of its own.
  void ask_for_certificate();

  bool done() const { return result_.has_value(); }
  /// Returns 0 until the status line has come.
  int status() const;
  // Once it is done:
  /// Returns why there is no HTTP answer, if there is none.
  std::optional<std::string> failure() const;
  bool failed_on_certificates() const;
  /// The server's clock, to the second.
  std::optional<WallTime> date() const;
  Millis retry_after() const;
  /// Returns when the first of the server's certificates ends, if they were asked for.
  std::optional<WallTime> certificate_ends() const;

  std::string body;  ///< what has come so far

 private:
  friend class Http;

  Http& http_;
  std::string request_;
  std::string reply_headers_;
  std::string error_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> addresses_;
  std::unique_ptr<void, void (*)(void*)> easy_;  ///< a CURL
  std::optional<int> result_;                    ///< a CURLcode
};

}  // namespace nodelock::fleet
