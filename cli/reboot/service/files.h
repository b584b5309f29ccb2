// Small questions about the host's files.
#pragma once

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "protocol/base/time.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

/// Returns where the host has `path`. In a pod, the host's files are below $NODELOCK_HOST_ROOT.
inline std::string on_host(std::string_view path) {
  return environment("NODELOCK_HOST_ROOT").value_or("").append(path);
}

/// Returns the host's paths that match `pattern`, in order. The pattern may have braces, as in a
/// shell.
inline std::vector<std::string> paths_like(const std::string& pattern) {
  glob_t found{};
  glob(on_host(pattern).c_str(), GLOB_BRACE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

struct FileFacts {
  WallTime born;  ///< where the filesystem does not record that, its last change
  WallTime modified;
  std::uint64_t size = 0;
};

/// Returns nullopt, with errno set, on failure.
inline std::optional<FileFacts> facts_of(const std::string& path) {
  struct statx file{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME, &file) != 0)
    return std::nullopt;
  const auto time_of = [](const statx_timestamp& at) {
    return WallTime{at.tv_sec * 1s + Micros{at.tv_nsec / 1000}};
  };
  const bool has_birth = (file.stx_mask & STATX_BTIME) != 0 && file.stx_btime.tv_sec > 0;
  return FileFacts{time_of(has_birth ? file.stx_btime : file.stx_ctime), time_of(file.stx_mtime),
                   file.stx_size};
}

inline bool is_in_container() {
  return !paths_like("/run/{systemd/container,.containerenv}").empty();
}

}  // namespace nodelock::reboot
