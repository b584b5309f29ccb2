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
/// It leaves out those of `except`, and what is below them.
std::vector<Descendant> descendants(const std::vector<Descendant>& except = {});

}  // namespace nodelock::cli
