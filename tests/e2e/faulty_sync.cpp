// Makes syncs fail with EIO while the file $SYNC_FAULT exists. The writes before them still land,
// as they do on a real disk.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

extern "C" int fdatasync(int fd) {
  const char* flag = std::getenv("SYNC_FAULT");
  if (flag != nullptr && access(flag, F_OK) == 0) {
    errno = EIO;
    return -1;
  }
  return static_cast<int>(syscall(SYS_fdatasync, fd));
}

extern "C" int fsync(int fd) { return fdatasync(fd); }
