#include "agent/local/store/files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include <climits>
#include <cstdio>

namespace nodelock::local {
namespace {

/// Also gives the file's flags.
bool is_copied_on_write(const Fd& file, int& flags) {
  struct statfs system{};
  return fstatfs(file.get(), &system) == 0 &&
         static_cast<unsigned>(system.f_type) == BTRFS_SUPER_MAGIC &&
         ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_NOCOW_FL) == 0;
}

}  // namespace

Fd open_in_place(const std::string& path) {
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (int flags = 0; file && is_copied_on_write(file, flags)) {
    flags = (flags | FS_NOCOW_FL) & ~FS_COMPR_FL;
    ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
  }
  return file;
}

void convert_to_in_place(const std::string& path) {
  const Fd old(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (int flags = 0; !is_copied_on_write(old, flags)) return;
  const std::string new_path = path + "-new";
  unlink(new_path.c_str());
  const Fd copy = open_in_place(new_path);
  ssize_t copied = 1;
  while (copied > 0) copied = sendfile(copy.get(), old.get(), nullptr, INT_MAX);
  if (copied != 0 || fsync(copy.get()) != 0 || !replace_durably(path, new_path))
    unlink(new_path.c_str());
}

bool replace_durably(const std::string& path, const std::string& new_path) {
  const Fd folder(open(path.substr(0, path.rfind('/') + 1).c_str(), O_RDONLY | O_CLOEXEC));
  return rename(new_path.c_str(), path.c_str()) == 0 && fsync(folder.get()) == 0;
}

}  // namespace nodelock::local
