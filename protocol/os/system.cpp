#include "protocol/os/system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <filesystem>

#include "protocol/base/check.h"
#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock {
namespace {

Micros read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds{now.tv_sec} + Micros{now.tv_nsec / 1000};
}

}  // namespace

std::string user_socket() {
  const auto folder = environment("XDG_RUNTIME_DIR");
  if (!folder) throw Failure(Code::invalid, "--user needs XDG_RUNTIME_DIR, which is not set");
  return *folder + "/nodelock/agent.sock";
}

sockaddr_un socket_address(const std::string& path) {
  if (path.empty()) throw Failure(Code::invalid, "the socket path is empty");
  if (path.size() > limits::socket_path_bytes) {
    throw Failure(Code::invalid,
                  format("the socket path is too long ({} bytes; the limit is {}): {}", path.size(),
                         limits::socket_path_bytes, path));
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  return address;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

BootTime boot_now() { return BootTime{read_clock(CLOCK_BOOTTIME)}; }
WallTime wall_now() { return WallTime{read_clock(CLOCK_REALTIME)}; }

std::string boot_id() {
  const std::string path = "/proc/sys/kernel/random/boot_id";
  const std::string id(trim(read_file(path).value_or("")));
  if (id.empty()) throw Failure(Code::internal, format("cannot read the boot id from {}", path));
  return id;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return printable(names.nodename);
}

std::string kernel_release() {
  utsname names{};
  uname(&names);
  return printable(names.release);
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  invariant(getrandom(&number, sizeof number, 0) == sizeof number, "the kernel gives randomness");
  return number;
}

bool poll_until(std::span<pollfd> fds, BootTime until) {
  for (;;) {
    // poll's own timer stops in suspend, so look at the boot clock every second.
    const Micros left = std::clamp<Micros>(until - boot_now(), 0s, 1s);
    const timespec timeout{left / 1s, (left % 1s).count() * 1000};
    if (ppoll(fds.data(), fds.size(), &timeout, nullptr) > 0) return true;
    if (boot_now() >= until) return false;
  }
}

std::optional<std::string> read_file(const std::string& path, std::size_t most) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> chunk{};
  while (text.size() <= most) {
    const ssize_t size = read(file.get(), chunk.data(), chunk.size());
    if (size < 0) return std::nullopt;
    if (size == 0) break;
    text.append(chunk.data(), static_cast<std::size_t>(size));
  }
  return text;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(fd, bytes.data(), bytes.size());
    if (size >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

Fd lock_file(const std::string& path, bool wait) {
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file) {
    throw Failure(errno == EACCES ? Code::denied : Code::storage,
                  format("cannot create {}: {}", path, errno_text(errno)));
  }
  if (flock(file.get(), LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) return {};
  return file;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const auto real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : real.string();
}

void make_parent_folders(const std::string& path) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
}

void plug_standard_descriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

std::optional<ProcessInfo> process_info(pid_t pid) {
  const std::string stat = read_file(format("/proc/{}/stat", pid)).value_or("");
  // The name is in brackets, and may itself hold brackets and spaces.
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (close == std::string::npos) return std::nullopt;
  const auto rest = split(std::string_view(stat).substr(close + 1), " ");
  if (rest.size() < 20) return std::nullopt;
  const bool one_thread = rest[17] == "1";  // a leader that ended before its threads shows as Z
  return ProcessInfo{.name = stat.substr(open + 1, close - open - 1),
                     .ended = rest[0] == "Z" && one_thread,
                     .parent = static_cast<pid_t>(parse_number(rest[1]).value_or(0)),
                     .session = static_cast<pid_t>(parse_number(rest[3]).value_or(0)),
                     .start_ticks = parse_number(rest[19]).value_or(0)};
}

}  // namespace nodelock
