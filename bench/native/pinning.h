#pragma once

#include <sched.h>

#include <cerrno>
#include <system_error>

namespace cupti_exporter::bench {

// Keeps the calling thread on one core for a scope. Not for good, because threads that the driver,
// CUPTI or the shim start would inherit the core, and a real job has others to spare for them.
class Pinning {
 public:
  explicit Pinning(int core) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    if (sched_getaffinity(0, sizeof before_, &before_) != 0 ||
        sched_setaffinity(0, sizeof only, &only) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot pin the thread");
    }
  }
  ~Pinning() { sched_setaffinity(0, sizeof before_, &before_); }
  Pinning(const Pinning&) = delete;
  Pinning& operator=(const Pinning&) = delete;

 private:
  cpu_set_t before_;
};

}  // namespace cupti_exporter::bench
