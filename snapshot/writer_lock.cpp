#include "snapshot/writer_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "snapshot/descriptor.h"
#include "snapshot/layout.h"

namespace cupti_exporter {
namespace {

struct flock WholeFile(short type) {
  struct flock range {};
  range.l_type = type;
  return range;
}

}  // namespace

bool TakeWriterLock(int file) {
  // This waits only for a reader's probe, which lets go at once.
  if (flock(file, LOCK_EX) != 0) return false;
  // Like flock, this kind belongs to the open file and not to the process. The length is a hole,
  // which a full folder has room for.
  const struct flock range = WholeFile(F_WRLCK);
  return fcntl(file, F_OFD_SETLK, &range) != 0 || ftruncate(file, 1) == 0;
}

WriterLock ProbeWriterLock(int folder, const std::string& process_id) {
  const std::string name = process_id + std::string(kLockSuffix);
  const Descriptor file(
      openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  // A prober that is out of descriptors must not take the living for dead.
  if (!file) return errno == EMFILE || errno == ENFILE ? WriterLock::kHeld : WriterLock::kMissing;
  struct stat status {};
  struct flock range = WholeFile(F_RDLCK);
  if (fstat(file.get(), &status) == 0 && status.st_size > 0 &&
      fcntl(file.get(), F_OFD_GETLK, &range) == 0) {
    return range.l_type == F_UNLCK ? WriterLock::kReleased : WriterLock::kHeld;
  }
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) return WriterLock::kHeld;
  // Closing would not release it in a child that the job forked meanwhile.
  flock(file.get(), LOCK_UN);
  return WriterLock::kReleased;
}

}  // namespace cupti_exporter
