#include "tests/sim/local/disk.h"

#include <filesystem>
#include <fstream>

namespace nodelock::sim {
namespace {

constexpr std::size_t sector = 512;

Disk* disk = nullptr;

sqlite3_vfs* default_vfs() {
  // As the agent does it, and for the same reason: this has to come before SQLite's first use.
  sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
  return sqlite3_vfs_find(nullptr);
}

}  // namespace

Disk::Disk() : real_(default_vfs()), vfs_(*real_) {
  disk = this;
  vfs_.zName = vfs_name;
  vfs_.xOpen = open;
  vfs_.xDelete = remove;
  sqlite3_vfs_register(&vfs_, 0);
}

Disk::~Disk() {
  sqlite3_vfs_unregister(&vfs_);
  disk = nullptr;
}

int Disk::open(sqlite3_vfs*, const char* path, sqlite3_file* file, int flags, int* out_flags) {
  const int status = disk->real_->xOpen(disk->real_, path, file, flags, out_flags);
  if (status != SQLITE_OK || path == nullptr) return status;
  disk->real_methods_ = file->pMethods;
  sqlite3_io_methods& methods =
      disk->methods_.emplace(file->pMethods, *file->pMethods).first->second;
  methods.xWrite = write;
  methods.xSync = sync;
  file->pMethods = &methods;
  disk->paths_[file] = path;
  disk->platters_.try_emplace(path);
  return status;
}

int Disk::remove(sqlite3_vfs*, const char* path, int) {
  if (!disk->powered_) return SQLITE_IOERR_DELETE;
  disk->platters_.erase(path);
  return disk->real_->xDelete(disk->real_, path, 0);
}

int Disk::write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
  if (!disk->powered_) return SQLITE_IOERR_WRITE;
  if (disk->failing_writes > 0) {
    --disk->failing_writes;
    return SQLITE_IOERR_WRITE;
  }
  disk->platters_[disk->paths_[file]].unsynced.push_back(
      {static_cast<std::size_t>(offset), std::string(static_cast<const char*>(bytes), size)});
  return disk->real_methods_->xWrite(file, bytes, size, offset);
}

int Disk::sync(sqlite3_file* file, int) {
  if (disk->syncs_++ == disk->cut_at_sync) disk->powered_ = false;
  if (!disk->powered_) return SQLITE_IOERR_FSYNC;
  Platter& platter = disk->platters_[disk->paths_[file]];
  const bool fails = disk->failing_syncs > 0;
  // Every other failed sync has written its data all the same.
  if (!fails || disk->syncs_ % 2 == 0) {
    for (const Write& each : platter.unsynced) platter.apply(each.offset, each.bytes);
    platter.durable.resize(std::filesystem::file_size(disk->paths_[file]));
  }
  platter.unsynced.clear();
  if (fails) --disk->failing_syncs;
  return fails ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

void Disk::Platter::apply(std::size_t offset, std::string_view bytes) {
  if (durable.size() < offset + bytes.size()) durable.resize(offset + bytes.size());
  durable.replace(offset, bytes.size(), bytes);
}

void Disk::power_cycle(Tear tear, std::mt19937_64& random) {
  for (auto& [path, platter] : platters_) {
    for (const auto& [offset, bytes] : platter.unsynced) {
      for (std::size_t done = 0, size = 0; done < bytes.size(); done += size) {
        size = sector - (offset + done) % sector;
        if (tear == Tear::keep_all || (tear == Tear::some_sectors && random() % 4 != 0)) {
          platter.apply(offset + done, std::string_view(bytes).substr(done, size));
        }
      }
    }
    platter.unsynced.clear();
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << platter.durable;
  }
  powered_ = true;
  cut_at_sync = -1;
}

}  // namespace nodelock::sim
