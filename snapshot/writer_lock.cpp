#include "snapshot/writer_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "snapshot/descriptor.h"
#include "snapshot/layout.h"

namespace cupti_exporter {

WriterLock ProbeWriterLock(int folder, const std::string& process_id) {
  const std::string name = process_id + std::string(kLockSuffix);
  const Descriptor file(
      openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) return WriterLock::kMissing;
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) return WriterLock::kHeld;
  // Closing would not release it in a child that the job forked meanwhile.
  flock(file.get(), LOCK_UN);
  return WriterLock::kReleased;
}

}  // namespace cupti_exporter
