#include "cli/fleetlock/http_server.h"

#include <fcntl.h>
#include <microhttpd.h>

#include <algorithm>
#include <array>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleetlock {
namespace {

constexpr unsigned most_connections = 400;
/// Past this many clients that have not sent their request, the one that came first is cut off.
constexpr std::size_t most_senders = 256;
constexpr std::size_t bytes_per_connection = 16 << 10;
constexpr std::size_t stack_bytes = 512 << 10;
/// libmicrohttpd's own timeout starts again with each byte, so a trickle would outlast it.
constexpr auto time_to_send = 5s;

MHD_Result respond(MHD_Connection* connection, HttpResponse answer) {
  MHD_Response* response = MHD_create_response_from_buffer(answer.body.size(), answer.body.data(),
                                                           MHD_RESPMEM_MUST_COPY);
  MHD_add_response_header(response, "Content-Type", "application/json");
  MHD_add_response_header(response, "Connection", "close");
  const MHD_Result queued = MHD_queue_response(connection, answer.status, response);
  MHD_destroy_response(response);
  return queued;
}

std::optional<std::string> header(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value != nullptr ? std::optional(std::string(trim(value))) : std::nullopt;
}

}  // namespace

struct HttpServer::Callbacks {
  static void on_connection(void* self, MHD_Connection* connection, void**,
                            MHD_ConnectionNotificationCode what) {
    HttpServer& server = *static_cast<HttpServer*>(self);
    const std::lock_guard lock(server.mutex_);
    auto& senders = server.senders_;
    senders.erase(connection);
    if (what != MHD_CONNECTION_NOTIFY_STARTED) return;
    if (senders.size() >= most_senders) {
      const auto oldest = std::min_element(
          senders.begin(), senders.end(),
          [](const auto& a, const auto& b) { return a.second.connected < b.second.connected; });
      shutdown(oldest->second.socket, SHUT_RDWR);
      senders.erase(oldest);
    }
    senders[connection] = {
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        boot_now()};
  }

  /// It is called with the headers, then with each piece of the body, and then once more.
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char*, const char* piece,
                               std::size_t* piece_bytes, void**) {
    HttpServer& server = *static_cast<HttpServer*>(self);
    std::unique_lock lock(server.mutex_);
    const auto found = server.senders_.find(connection);
    if (found == server.senders_.end()) return MHD_NO;
    Sender& sender = found->second;
    if (!std::exchange(sender.has_headers, true)) {
      const auto length = header(connection, "Content-Length");
      const bool fits = !length || parse_number(*length).value_or(INT64_MAX) <=
                                       static_cast<std::int64_t>(most_body_bytes);
      return fits ? MHD_YES : respond(connection, too_large());
    }
    if (*piece_bytes > 0) {
      sender.body.append(piece, std::exchange(*piece_bytes, 0));
      return sender.body.size() <= most_body_bytes ? MHD_YES : MHD_NO;
    }
    const HttpRequest request{method, path, header(connection, "fleet-lock-protocol"),
                              std::move(sender.body)};
    server.senders_.erase(found);
    lock.unlock();
    return respond(connection, server.handler_(request));
  }
};

HttpServer::HttpServer(const Fd& listener, Tls tls, Handler handler)
    : tls_(std::move(tls)), handler_(std::move(handler)) {
  const bool secure = !tls_.certificate.empty();
  const std::array<MHD_OptionItem, 3> certificate{
      {{secure ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, tls_.certificate.data()},
       {MHD_OPTION_HTTPS_MEM_KEY, 0, tls_.key.data()},
       {MHD_OPTION_END, 0, nullptr}}};
  daemon_ =
      MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                           (secure ? MHD_USE_TLS : MHD_NO_FLAG),
                       0, nullptr, nullptr, Callbacks::on_request, this, MHD_OPTION_LISTEN_SOCKET,
                       fcntl(listener.get(), F_DUPFD_CLOEXEC, 0), MHD_OPTION_NOTIFY_CONNECTION,
                       Callbacks::on_connection, this, MHD_OPTION_CONNECTION_LIMIT,
                       most_connections, MHD_OPTION_CONNECTION_MEMORY_LIMIT, bytes_per_connection,
                       MHD_OPTION_CONNECTION_TIMEOUT, 30U, MHD_OPTION_THREAD_STACK_SIZE,
                       stack_bytes, MHD_OPTION_ARRAY, certificate.data(), MHD_OPTION_END);
  if (daemon_ != nullptr) return;
  throw secure
      ? Failure(Code::invalid,
                "tls-cert and tls-key must be a certificate and its unencrypted key, both in PEM")
      : Failure(Code::internal, "the HTTP server could not be started");
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }

void HttpServer::cut_off_slow_clients() {
  const std::lock_guard lock(mutex_);
  std::erase_if(senders_, [](const auto& entry) {
    const bool is_slow = boot_now() > entry.second.connected + time_to_send;
    if (is_slow) shutdown(entry.second.socket, SHUT_RDWR);
    return is_slow;
  });
}

}  // namespace nodelock::fleetlock
