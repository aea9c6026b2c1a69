#include "snapshot/writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "snapshot/layout.h"
#include "snapshot/leftovers.h"
#include "snapshot/own_folder.h"
#include "snapshot/writer_lock.h"

namespace cupti_exporter {
namespace {

[[noreturn]] void Fail(const std::string& action, int error = errno) {
  throw std::system_error(error, std::generic_category(), "cannot " + action);
}

// Private until Share, which also undoes the job's umask.
Descriptor Create(int folder, const std::string& folder_path, const std::string& name) {
  Descriptor file(
      openat(folder, name.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) Fail("create " + folder_path + '/' + name);
  return file;
}

void Share(const Descriptor& file) { fchmod(file.get(), 0644); }

}  // namespace

SnapshotWriter::SnapshotWriter(std::string directory, std::string process_id)
    : directory_(std::move(directory)), process_id_(std::move(process_id)) {}

SnapshotWriter::~SnapshotWriter() { ReleaseLock(); }

void SnapshotWriter::Publish(std::span<const std::uint8_t> snapshot) {
  const auto [path, folder] = MakeOwnFolder(directory_);
  HoldLock(folder.get(), path);

  const std::string partial = process_id_ + std::string(kPartialSuffix);
  const std::string complete = process_id_ + std::string(kSnapshotSuffix);
  const Descriptor file = Create(folder.get(), path, partial);
  Share(file);
  while (!snapshot.empty()) {
    const ssize_t written = write(file.get(), snapshot.data(), snapshot.size());
    if (written < 0) break;
    snapshot = snapshot.subspan(written);
  }
  if (snapshot.empty() &&
      renameat(folder.get(), partial.c_str(), folder.get(), complete.c_str()) == 0) {
    return;
  }
  const int error = errno;
  unlinkat(folder.get(), partial.c_str(), 0);
  Fail("write " + path + '/' + complete, error);
}

void SnapshotWriter::SweepIfDue() {
  if (SteadyNow() < next_sweep_) return;
  next_sweep_ = SteadyNow() + 60 * kSecond;
  const OwnFolder own = FindOwnFolder(directory_);
  if (SweepLeftovers(own.descriptor.get(), WallNow())) next_sweep_ = SteadyNow() + kSecond;
}

// A mapping holds the lock, not a descriptor: forked workers would inherit a descriptor and keep a
// dead process looking alive, and a job that closes all descriptors would look dead.
void SnapshotWriter::HoldLock(int folder, const std::string& folder_path) {
  const std::string name = process_id_ + std::string(kLockSuffix);
  struct stat status {};
  if (lock_mapping_ != nullptr && fstatat(folder, name.c_str(), &status, 0) == 0 &&
      status.st_ino == lock_inode_) {
    return;
  }
  ReleaseLock();
  // A new file, which nobody else can have locked first.
  unlinkat(folder, name.c_str(), 0);
  const Descriptor file = Create(folder, folder_path, name);
  if (!TakeWriterLock(file.get()) || fstat(file.get(), &status) != 0) {
    Fail("lock " + folder_path + '/' + name);
  }
  Share(file);
  void* mapping = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0);
  if (mapping == MAP_FAILED) Fail("map " + folder_path + '/' + name);
  madvise(mapping, 1, MADV_DONTFORK);
  lock_mapping_ = mapping;
  lock_inode_ = status.st_ino;
}

void SnapshotWriter::ReleaseLock() {
  if (lock_mapping_ != nullptr) munmap(lock_mapping_, 1);
  lock_mapping_ = nullptr;
}

}  // namespace cupti_exporter
