#include "cli/run/locked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {
namespace {

constexpr int open_flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

Failure cannot_lock(const std::string& name, int error) {
  return {error == EACCES || error == EPERM ? Code::denied : Code::storage,
          format("cannot lock the file {}, as flock would: {}; a name that is no absolute path "
                 "locks no file",
                 name, errno_text(error))};
}

bool is_named_like_a_lock_file(const std::string& name) {
  return name.ends_with(".lock") || real_path(name).starts_with("/run/lock/");
}

/// A child process, which ends with this object.
struct Helper {
  pid_t pid = fork();

  Helper() = default;
  Helper(const Helper&) = delete;
  ~Helper() {
    if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  }
};

}  // namespace

LockedFile::LockedFile(std::string name, Fd file) : name_(std::move(name)), file_(std::move(file)) {
  fstat(file_.get(), &status_);
}

std::optional<LockedFile> LockedFile::named(const std::string& name) {
  if (!name.starts_with('/')) return std::nullopt;
  if (access(name.c_str(), F_OK) != 0) {
    if (!is_named_like_a_lock_file(name)) return std::nullopt;
    // O_EXCL follows no link, which another user may have put into /run/lock.
    const Fd made(open(name.c_str(), O_RDONLY | O_CREAT | O_EXCL | open_flags, 0666));
    if (!made && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;  // it has no folder
    if (!made && errno != EEXIST) throw cannot_lock(name, errno);
  }
  Fd file(open(name.c_str(), O_RDONLY | open_flags));
  if (!file && errno == ENXIO) return std::nullopt;  // nobody can lock a socket
  if (!file) throw cannot_lock(name, errno);
  return LockedFile(name, std::move(file));
}

bool LockedFile::try_lock(bool shared) {
  const auto lock = [&] { return flock(file_.get(), (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0; };
  if (lock()) return true;
  if (errno == EBADF) {  // NFS gives an exclusive lock only to a writer
    file_ = Fd(open(name_.c_str(), O_RDWR | open_flags));
    if (file_ && lock()) return true;
  }
  if (errno != EWOULDBLOCK) throw cannot_lock(name_, errno);
  return false;
}

// flock() has no timeout. A child shares the open file, so the lock that it waits for is ours too.
void LockedFile::queue(bool shared, const std::function<void(int)>& await) const {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw cannot_lock(name_, errno);
  const Fd ended(ends[0]);
  Fd childs_end(ends[1]);
  const Helper helper;
  if (helper.pid < 0) throw cannot_lock(name_, errno);
  if (helper.pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(flock(file_.get(), shared ? LOCK_SH : LOCK_EX));
  }
  childs_end.reset();
  await(ended.get());
}

Error LockedFile::busy() const {
  Error error{.code = Code::busy,
              .message = format("the file {} is locked by flock, or under another name", name_),
              .name = name_,
              .holds = std::vector<HoldInfo>()};
  // A line is like "1: FLOCK  ADVISORY  WRITE 812 fe:01:5678 0 EOF".
  const std::string locks = read_file("/proc/locks").value_or("");
  for (const auto line : split(locks, "\n")) {
    const auto words = split(line, " ");
    struct stat process{};
    if (words.size() < 6 || words[1] != "FLOCK" ||
        !words[5].ends_with(format(":{}", status_.st_ino)) ||
        stat(format("/proc/{}", words[4]).c_str(), &process) != 0)
      continue;
    if (error.holds->empty())
      error.message += format(" (pid {}, uid {})", words[4], process.st_uid);
    error.holds->push_back(
        {.name = name_, .owner = "flock", .uid = process.st_uid, .pid = parse_number(words[4])});
  }
  return error;
}

void LockedFile::unlock() const { flock(file_.get(), LOCK_UN); }

}  // namespace nodelock::cli
