// Preloaded into an agent: the host slow.invalid takes ten seconds not to be found.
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
  return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(host, service,
                                                                                   hints, found);
}
