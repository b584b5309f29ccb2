// The store's files, as the file system has to treat them.
#pragma once

#include <string>

#include "protocol/os/fd.h"

namespace nodelock::local {

/// Opens a file for writing, and creates it if it is missing. An empty file is marked so that it is
/// overwritten in place. Otherwise btrfs needs new space for every write, and a reserve is useless.
/// On failure the result is empty, and errno is set.
Fd open_in_place(const std::string& path);

/// Only an empty file can be marked. So this replaces any other file on btrfs with a marked copy,
/// if the disk has room for one. The file must not be open.
void convert_to_in_place(const std::string& path);

/// Renames `new_path` to `path`, and syncs the folder. Returns false, with errno set, on failure.
bool replace_durably(const std::string& path, const std::string& new_path);

}  // namespace nodelock::local
