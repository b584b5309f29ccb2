// The few things that every program here asks of Linux.
#pragma once

#include <poll.h>
#include <sys/types.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "protocol/base/time.h"
#include "protocol/os/fd.h"

namespace nodelock {

constexpr std::string_view version = NODELOCK_VERSION;

constexpr const char* system_socket = "/run/nodelock/agent.sock";
constexpr const char* fleet_socket = "/run/nodelock/fleet.sock";
/// Throws Failure(invalid) without $XDG_RUNTIME_DIR.
std::string user_socket();
/// Throws Failure(invalid) for a path that the kernel would cut short.
sockaddr_un socket_address(const std::string& path);

/// Returns nullopt if the variable is unset or empty.
std::optional<std::string> environment(const char* name);

BootTime boot_now();
WallTime wall_now();
/// Throws Failure(internal) if /proc does not show it.
std::string boot_id();
std::string host_name();
std::string kernel_release();
std::uint64_t random_number();

/// poll(), until `until`. Returns whether a descriptor is ready.
bool poll_until(std::span<pollfd> fds, BootTime until);

/// Returns nullopt, with errno set, on failure. Stops reading once it has more than `most` bytes.
std::optional<std::string> read_file(const std::string& path, std::size_t most = SIZE_MAX);
/// Returns false, with errno set, on failure.
bool write_all(int fd, std::string_view bytes);
/// Takes the lock file `path` for as long as the result lives; empty if another process has it.
/// Throws Failure with `denied` or `storage` if the file cannot be made.
Fd lock_file(const std::string& path, bool wait = false);
/// Returns the absolute path, with the links in its existing part resolved. On an error, returns
/// `path` unchanged.
std::string real_path(const std::string& path);
/// Makes the folders that lead to `path`. If it cannot, opening `path` will say why.
void make_parent_folders(const std::string& path);

/// Plugs closed standard descriptors, so that no socket or database can take their numbers.
/// Writes to a plug fail, and a command that is started finds it closed.
void plug_standard_descriptors();

struct ProcessInfo {
  std::string name;
  bool ended = false;
  pid_t parent = 0;
  pid_t session = 0;
  std::int64_t start_ticks = 0;  ///< with the pid, this names one process in one boot
};
std::optional<ProcessInfo> process_info(pid_t pid);

}  // namespace nodelock
