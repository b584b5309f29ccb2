#include "agent/local/store/wal_writer.h"

namespace nodelock::local {
namespace {

/// SQLite's Unix layer takes less than 128 KiB in one write.
constexpr std::size_t most_held = 96 << 10;

}  // namespace

template <auto method, class... Arguments>
int WalWriter::after_flush(sqlite3_file* wal, Arguments... arguments) {
  WalWriter& self = of(wal);
  const int status = self.flush(wal);
  return status != SQLITE_OK ? status : (self.real_->*method)(wal, arguments...);
}

WalWriter::WalWriter(sqlite3_file* wal) : real_(wal->pMethods), methods_{*real_, this} {
  // Not xClose: what was never synced belongs to no commit.
  methods_.xWrite = write;
  methods_.xRead = after_flush<&sqlite3_io_methods::xRead>;
  methods_.xSync = after_flush<&sqlite3_io_methods::xSync>;
  methods_.xTruncate = after_flush<&sqlite3_io_methods::xTruncate>;
  methods_.xFileSize = after_flush<&sqlite3_io_methods::xFileSize>;
  wal->pMethods = &methods_;
}

int WalWriter::write(sqlite3_file* wal, const void* bytes, int size, sqlite3_int64 offset) {
  WalWriter& self = of(wal);
  if (offset != self.offset_ + std::ssize(self.held_) || self.held_.size() + size > most_held) {
    if (const int status = self.flush(wal); status != SQLITE_OK) return status;
  }
  if (self.held_.empty()) self.offset_ = offset;
  self.held_.append(static_cast<const char*>(bytes), size);
  return SQLITE_OK;
}

int WalWriter::flush(sqlite3_file* wal) {
  if (held_.empty()) return SQLITE_OK;
  const int status = real_->xWrite(wal, held_.data(), static_cast<int>(held_.size()), offset_);
  held_.clear();
  // A lost write must not pass for the plain lack of room that a transaction can be retried after.
  return status == SQLITE_FULL ? SQLITE_IOERR_WRITE : status;
}

}  // namespace nodelock::local
