// Preloaded into an agent: the host slow.invalid takes ten seconds not to be found, and
// late.invalid takes three seconds to be found as this machine.
#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>

#include <cstring>

extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  if (host != nullptr && std::strcmp(host, "slow.invalid") == 0) {
    sleep(10);
    return EAI_AGAIN;
  }
  if (host != nullptr && std::strcmp(host, "late.invalid") == 0) {
    sleep(3);
    host = "127.0.0.1";
  }
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(host, service,
                                                                                   hints, found);
}
