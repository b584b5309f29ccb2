#include "cli/fleetlock/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <systemd/sd-daemon.h>

#include <array>
#include <cerrno>
#include <memory>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::fleetlock {
namespace {

auto resolve(const std::string& text) {
  const std::size_t colon = std::min(text.rfind(':'), text.size());
  std::string host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host == "localhost") host = "127.0.0.1";
  const auto port = parse_number(text.substr(std::min(colon + 1, text.size())));

  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                       .ai_family = bracketed ? AF_INET6 : AF_INET,
                       .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (!port || *port > 65535 ||
      getaddrinfo(host.c_str(), std::to_string(*port).c_str(), &hints, &found) != 0) {
    throw Failure(Code::invalid,
                  format("'{}' is not like 127.0.0.1:3333, 0.0.0.0:3333 or [::]:3333", text));
  }
  return std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>(found, freeaddrinfo);
}

}  // namespace

void check_address(const std::string& text) { resolve(text); }

Fd listen_at(const std::string& address) {
  if (const int passed = sd_listen_fds(1); passed > 0) {
    if (passed != 1 || sd_is_socket_inet(SD_LISTEN_FDS_START, AF_UNSPEC, SOCK_STREAM, 1, 0) <= 0) {
      throw Failure(Code::config, "systemd must pass exactly one listening TCP socket");
    }
    fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK);
    return Fd(SD_LISTEN_FDS_START);
  }
  const auto found = resolve(address);
  Fd listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (!listener || bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    const Code code = errno == EADDRINUSE ? Code::conflict
                      : errno == EACCES   ? Code::denied
                                          : Code::unavailable;
    throw Failure(code, format("cannot listen on {}: {}", address, errno_text(errno)));
  }
  return listener;
}

std::string address_of(const Fd& socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  getsockname(socket.get(), generic, &size);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(generic, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? format("[{}]:{}", host.data(), port.data())
                                       : format("{}:{}", host.data(), port.data());
}

}  // namespace nodelock::fleetlock
