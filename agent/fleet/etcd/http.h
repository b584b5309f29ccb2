// libcurl on the agent's loop. Nothing calls back: a transfer is looked at in each turn.
#pragma once

#include <curl/curl.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/fleet/etcd/access.h"
#include "agent/server/loop.h"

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

  static int on_socket(CURL*, curl_socket_t socket, int what, void* self, void*);
  static int on_timeout(CURLM*, long milliseconds, void* self);
  void act(curl_socket_t socket, int events);

  agent::Loop& loop_;
  Access access_;
  std::map<curl_socket_t, agent::Poller> pollers_;
  agent::Alarm alarm_;
  CURLM* multi_;
};

/// One POST. Destroying it cancels it.
class Transfer {
 public:
  /// A `timeout` of 0 is none, for a stream.
  Transfer(Http& http, const std::string& url, std::string request,
           const std::vector<std::string>& headers, Millis timeout);
  ~Transfer();
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  bool done() const { return result_.has_value(); }
  // Once it is done:
  /// Why there is no HTTP answer, if there is none.
  std::optional<std::string> failure() const;
  /// The server's clock, to the second.
  std::optional<WallTime> date() const;

  std::string body;  ///< what has come so far

 private:
  friend class Http;

  Http& http_;
  std::string request_;
  std::string error_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_;
  std::optional<CURLcode> result_;
};

}  // namespace nodelock::fleet
