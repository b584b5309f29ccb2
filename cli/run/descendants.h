#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace nodelock::cli {

struct Descendant {
  pid_t pid = 0;
  std::string name;
};

/// Every live process below this one, parents first. Empty if /proc is another namespace's.
std::vector<Descendant> descendants();

}  // namespace nodelock::cli
