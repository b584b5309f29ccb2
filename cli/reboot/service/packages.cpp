#include "cli/reboot/service/packages.h"

#include <map>

#include "cli/reboot/service/files.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr const char* pacman_lock = "/var/lib/pacman/db.lck";

bool is_needed_to_boot(std::string_view package) {
  constexpr std::string_view starts =
      "linux-image linux-modules linux-binary pve-kernel proxmox-kernel raspberrypi-kernel "
      "raspberrypi-bootloader raspi-firmware initramfs-tools dracut grub shim systemd-boot u-boot "
      "flash-kernel extlinux syslinux refind lilo";
  return std::ranges::any_of(split(starts, " "),
                             [&](std::string_view start) { return package.starts_with(start); });
}

}  // namespace

std::optional<std::string> package_manager_at_work() {
  for (const char* path : {"/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock",
                           "/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock"}) {
    // This only asks about the lock. Taking it could make the package manager fail.
    const Fd file(open(on_host(path).c_str(), O_RDONLY | O_CLOEXEC));
    struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (!file || fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) continue;
    const auto holder = lock.l_pid > 0 ? process_info(lock.l_pid) : std::nullopt;
    return format("packages are being changed: {} holds {}",
                  holder ? printable(holder->name) : "a process", path);
  }
  if (!facts_of(on_host(pacman_lock))) return std::nullopt;
  return format("packages are being changed: pacman's lock {} exists", pacman_lock);
}

std::optional<std::string> unfinished_boot_package() {
  // After a crash of dpkg, the latest changes are only in its journal.
  std::map<std::string, std::string> states;
  for (const std::string& path : paths_like("/var/lib/dpkg/{status,updates/[0-9]*}")) {
    const std::string text = read_file(path).value_or("");
    std::string package;
    for (const std::string_view line : split(text, "\n")) {
      const std::string_view last_word = line.substr(line.rfind(' ') + 1);
      if (line.starts_with("Package: ")) package = last_word;
      if (line.starts_with("Status: ") && is_needed_to_boot(package)) states[package] = last_word;
    }
  }
  for (const auto& [package, state] : states) {
    if (is_among(state, "installed not-installed config-files")) continue;
    return format("the package {} is {}, so the node may not boot; run 'dpkg --configure -a'",
                  printable(package), printable(state));
  }
  return std::nullopt;
}

std::optional<WallTime> rpm_database_changed() {
  std::optional<WallTime> last;
  for (const std::string& path :
       paths_like("{/var/lib,/usr/lib/sysimage}/rpm/{rpmdb.sqlite,Packages,Packages.db}")) {
    if (const auto file = facts_of(path))
      last = std::max(last.value_or(WallTime{}), file->modified);
  }
  return last;
}

}  // namespace nodelock::reboot
