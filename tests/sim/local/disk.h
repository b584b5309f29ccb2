// A SQLite VFS that knows what has really reached the disk, and can fail or lose power.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace nodelock::sim {

/// What a power cut does to the writes that were not synced.
enum class Tear : std::uint8_t { drop_all, keep_all, some_sectors };

/// Real files stand for the page cache; the platter is kept in memory. A file's size, like its
/// content, reaches the platter with a sync. One exists at a time.
class Disk {
 public:
  static constexpr const char* vfs_name = "simulated";

  Disk();
  ~Disk();
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;

  int failing_writes = 0;  ///< the next N writes fail, and are not applied
  /// The next N syncs fail. As in Linux, the data stays readable, but is not written again.
  int failing_syncs = 0;
  /// The power goes just before the sync with this number takes effect. All I/O fails from then on.
  std::int64_t cut_at_sync = -1;

  std::int64_t syncs() const { return syncs_; }
  bool powered() const { return powered_; }
  /// With no connection open: leaves in the files only what a power cut would.
  void power_cycle(Tear tear, std::mt19937_64& random);

 private:
  struct Write {
    std::size_t offset;
    std::string bytes;
  };
  struct Platter {
    std::string durable;
    std::vector<Write> unsynced;

    void apply(std::size_t offset, std::string_view bytes);
  };

  static int open(sqlite3_vfs*, const char* path, sqlite3_file* file, int flags, int* out_flags);
  static int remove(sqlite3_vfs*, const char* path, int sync_folder);
  static int write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset);
  static int sync(sqlite3_file* file, int flags);

  sqlite3_vfs* real_;
  sqlite3_vfs vfs_;
  const sqlite3_io_methods* real_methods_ = nullptr;
  std::map<const sqlite3_io_methods*, sqlite3_io_methods> methods_;
  std::map<sqlite3_file*, std::string> paths_;
  std::map<std::string, Platter> platters_;
  std::int64_t syncs_ = 0;
  bool powered_ = true;
};

}  // namespace nodelock::sim
