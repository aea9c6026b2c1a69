#pragma once

#include <chrono>
#include <csignal>

namespace cupti_exporter {

inline timespec ToTimespec(std::chrono::nanoseconds time) {
  return {time.count() / std::nano::den, time.count() % std::nano::den};
}

// Turns SIGINT and SIGTERM into the end of a polling loop. Make it before starting any thread, so
// that all of them inherit the mask.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool ArriveWithin(std::chrono::nanoseconds time) const {
    const timespec timeout = ToTimespec(time);
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

 private:
  sigset_t signals_{};
};

}  // namespace cupti_exporter
