// Makes syncs fail with EIO while the file $SYNC_FAULT exists. The writes before them still land,
// as they do on a real disk. If $SYNC_GATE names a socket, each sync connects to it, and waits
// until the test closes that connection.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

static void wait_at(const char* path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  const int gate = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  char nothing = 0;
  if (connect(gate, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    recv(gate, &nothing, 1, 0);
  close(gate);
}

extern "C" int fdatasync(int fd) {
  if (const char* gate = std::getenv("SYNC_GATE")) wait_at(gate);
  const char* flag = std::getenv("SYNC_FAULT");
  if (flag != nullptr && access(flag, F_OK) == 0) {
    errno = EIO;
    return -1;
  }
  return static_cast<int>(syscall(SYS_fdatasync, fd));
}

extern "C" int fsync(int fd) { return fdatasync(fd); }
