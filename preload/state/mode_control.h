#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "snapshot/settings.h"

namespace cupti_exporter {

// The mode in force: the configured one, less what something else holds it down to. Any thread may
// call it.
//
// It rises again when a limit is lifted, but never from `off`, since calls went uncounted, and
// never to `exact`, since CUPTI's records of graphs are false once tracing has been switched off.
class ModeControl {
 public:
  enum class Cause { kModeFile, kOtherTool, kGuestProfiler, kUnknownCupti };

  struct Decision {
    Mode mode;
    const char* reason;  // Null while the mode is the configured one.
  };

  explicit ModeControl(Mode configured) : mode_(configured), highest_{configured, nullptr} {}

  Mode get() const { return mode_.load(std::memory_order_relaxed); }
  Decision decision() const;

  // Replaces that cause's limit. Mode::kExact lifts it.
  void Limit(Cause cause, Mode most);

 private:
  Decision Decide() const;

  std::atomic<Mode> mode_;
  mutable std::mutex mutex_;
  Decision highest_;
  std::array<Mode, 4> limits_ = {Mode::kExact, Mode::kExact, Mode::kExact, Mode::kExact};
};

}  // namespace cupti_exporter
