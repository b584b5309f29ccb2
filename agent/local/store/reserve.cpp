#include "agent/local/store/reserve.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "agent/local/store/files.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

constexpr std::int64_t growth_bytes = 1 << 20;

/// Returns the inode of the file at `path`, or else of `file`, or 0 if there is none.
std::uint64_t inode_of(int file, const std::string& path = {}) {
  // Only the inode: asking for a file's times makes its next write update them on the disk.
  struct statx found{};
  return statx(file, path.c_str(), AT_EMPTY_PATH, STATX_INO, &found) == 0 ? found.stx_ino : 0;
}

}  // namespace

Reserve::Reserve(const std::string& path, std::int64_t bytes)
    : path_(path), wal_path_(path + "-wal"), bytes_(bytes) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) unlink(wal_path_.c_str());
  convert_to_in_place(path);
  convert_to_in_place(wal_path_);
  file_ = open_in_place(path);
  if (!file_) {
    throw Failure(errno == EACCES ? Code::denied : Code::storage,
                  format("cannot open the database {}: {}", path, errno_text(errno)));
  }
  inode_ = inode_of(file_.get());
}

std::int64_t Reserve::size() const {
  struct stat file{};
  fstat(file_.get(), &file);
  return file.st_size;
}

bool Reserve::emptied() const { return size() == 0 && access(wal_path_.c_str(), F_OK) == 0; }

bool Reserve::cut_short() const { return size() < 512; }

bool Reserve::is_lost() const {
  return inode_of(AT_FDCWD, path_) != inode_ ||
         (wal_ && inode_of(AT_FDCWD, wal_path_) != wal_inode_);
}

void Reserve::claim(Database& database) {
  const std::int64_t for_wal = std::min(wal_reserve_bytes, bytes_ / 2);
  wal_ = Fd(open(wal_path_.c_str(), O_RDWR | O_CLOEXEC));
  wal_inode_ = inode_of(wal_.get());
  complete_ =
      bytes_ == 0 || (posix_fallocate(wal_.get(), 0, for_wal) == 0 &&
                      posix_fallocate(file_.get(), 0, std::max(bytes_ - for_wal, size())) == 0);
  confine(database, size());
}

bool Reserve::grow(Database& database) {
  // A commit may record the file's size, so growth that could not be synced is taken back.
  const std::int64_t before = size();
  if (posix_fallocate(file_.get(), allocated_, growth_bytes) != 0) {
    shrink_to(before);
    return false;
  }
  try {
    database.sync_size();
  } catch (const SqlFailure&) {
    shrink_to(before);
    throw;
  }
  confine(database, allocated_ + growth_bytes);
  return true;
}

void Reserve::shrink_to(std::int64_t bytes) const {
  if (size() > bytes && ftruncate(file_.get(), bytes) != 0)
    throw Failure(Code::storage, format("cannot shorten {}: {}", path_, errno_text(errno)));
}

void Reserve::confine(Database& database, std::int64_t bytes) {
  allocated_ = bytes;
  // Otherwise a checkpoint would cut the file back to the pages in use.
  database.set_chunk_size(static_cast<int>(bytes <= INT32_MAX ? bytes : growth_bytes));
  const std::int64_t page = parse_number(database.script("PRAGMA page_size")).value_or(1);
  database.script(format("PRAGMA max_page_count = {}", std::max<std::int64_t>(bytes / page, 1)));
}

void Reserve::blank_wal() const {
  constexpr std::size_t header_bytes = 32;
  const Fd wal(open(wal_path_.c_str(), O_WRONLY | O_CLOEXEC));
  write_all(wal.get(), std::string(header_bytes, '\0'));
}

}  // namespace nodelock::local
