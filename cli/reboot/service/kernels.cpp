#include "cli/reboot/service/kernels.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "cli/reboot/inputs/kernel_release.h"
#include "cli/reboot/service/files.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

struct Kernel {
  std::string release;
  std::string path;
  WallTime installed;
};

/// Arch names the package of each kernel, such as linux-lts. Elsewhere this returns "".
std::string package_of(const std::string& release) {
  return read_file(on_host(format("/lib/modules/{}/pkgbase", release))).value_or("");
}

/// A package keeps the time of its build as the file's modification time. A time in the future
/// comes from a wrong clock, and no reboot would get past it.
WallTime time_of_installing(const FileFacts& file) {
  WallTime installed;
  for (const WallTime time : {file.born, file.modified}) {
    if (time <= wall_now()) installed = std::max(installed, time);
  }
  return installed;
}

std::vector<Kernel> installed_kernels() {
  std::vector<Kernel> kernels;
  if (is_in_container()) return kernels;
  const std::string own_package = package_of(kernel_release());
  const auto add = [&](const std::string& release, const std::string& path) {
    const auto file = facts_of(path);
    const bool is_no_kernel =
        release.find_first_of("0123456789") != 0 || release.find(".dpkg-") != std::string::npos ||
        release.find(';') != std::string::npos ||
        is_among(release.substr(release.rfind('.') + 1), "gz xz zst old bak sig");
    if (file && !is_no_kernel && (own_package.empty() || package_of(release) == own_package))
      kernels.push_back({printable(release), path, time_of_installing(*file)});
  };

  for (const std::string& path : paths_like("/boot/{vmlinuz,vmlinux,Image}-*"))
    add(path.substr(path.find('-', path.rfind('/')) + 1), path);
  // A Raspberry Pi's kernel has no version in its name, so the folder of its modules stands for it.
  const bool is_a_pi = kernels.empty() && !paths_like("/boot/{,firmware/}kernel*.img").empty();
  for (const std::filesystem::path folder : paths_like("/lib/modules/*"))
    add(folder.filename(), is_a_pi ? folder : folder / "vmlinuz");
  return kernels;
}

/// Returns the kernel that the next boot should run. The running kernel's flavour comes first.
const Kernel& best_of(const std::vector<Kernel>& kernels) {
  const auto flavour_of = [](const std::string& release) {
    const std::size_t letter = release.find_first_not_of("0123456789.-");
    return letter == std::string::npos ? "" : release.substr(letter);
  };
  const auto fits = [&](const Kernel& kernel) {
    return flavour_of(kernel.release) == flavour_of(kernel_release()) &&
           kernel.release != kernel_release();
  };
  return *std::ranges::max_element(kernels, [&](const Kernel& a, const Kernel& b) {
    return fits(a) != fits(b) ? fits(b) : is_newer_kernel(b.release, a.release);
  });
}

bool has_initrd(const std::string& release) {
  return std::ranges::any_of(
      paths_like(format("/boot/{{initrd.img-{0},initramfs-{0}.img,initrd-{0}}}", release)),
      [](const std::string& path) { return facts_of(path).value_or(FileFacts{}).size > 0; });
}

}  // namespace

Sentinel sign_in_kernels(WallTime booted) {
  const std::string running = kernel_release();
  std::vector<Kernel> kernels = installed_kernels();
  if (kernels.empty() && access(on_host("/boot").c_str(), R_OK | X_OK) != 0 && errno == EACCES)
    return {.failure = "cannot look for kernels in /boot: permission denied"};
  const bool is_running_gone = std::ranges::count(kernels, running, &Kernel::release) == 0;
  std::erase_if(kernels, [&](const Kernel& kernel) {
    // pacman removes the running kernel when it installs another version, even an older one.
    const bool replaces_it =
        kernel.release == running || (is_running_gone && !package_of(kernel.release).empty());
    return kernel.installed <= booted || !(replaces_it || is_newer_kernel(kernel.release, running));
  });
  if (kernels.empty()) return {};
  const Kernel& best = best_of(kernels);
  return {.needed = true,
          .since = best.installed,
          .reason = format("the kernel {} was installed since the boot", best.path),
          .kernel = best.release};
}

std::optional<std::string> missing_initrd() {
  const std::string running = kernel_release();
  std::vector<Kernel> newer = installed_kernels();
  std::erase_if(newer,
                [&](const Kernel& kernel) { return !is_newer_kernel(kernel.release, running); });
  if (newer.empty() || !has_initrd(running) || has_initrd(best_of(newer).release))
    return std::nullopt;
  return format(
      "the kernel {} has no initrd, and may not boot; make room in /boot, and install "
      "that kernel again",
      best_of(newer).release);
}

}  // namespace nodelock::reboot
