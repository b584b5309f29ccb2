// HTTP on libmicrohttpd: one request on each connection, and one thread for each connection.
#pragma once

#include <map>
#include <mutex>

#include "cli/fleetlock/core/handler.h"
#include "protocol/os/fd.h"

struct MHD_Daemon;

namespace nodelock::fleetlock {

/// The text of PEM files; both empty for plain HTTP.
struct Tls {
  std::string certificate;
  std::string key;
};

class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  /// Starts to serve, in other threads. Throws Failure.
  HttpServer(const Fd& listener, Tls tls, Handler handler);
  /// Waits for the requests that are being served.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// Closes the connections that have taken too long over their request. Call it every second.
  void cut_off_slow_clients();

 private:
  struct Callbacks;

  /// A client that is still sending its request.
  struct Sender {
    int socket = -1;
    BootTime connected;
    std::string body;
    bool has_headers = false;
  };

  Tls tls_;
  Handler handler_;
  std::mutex mutex_;
  std::map<const void*, Sender> senders_;  ///< by connection
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace nodelock::fleetlock
