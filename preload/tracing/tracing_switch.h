#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "preload/clock.h"

namespace cupti_exporter {

struct Cupti;

// Turns CUPTI's tracing on and off. The tracer's thread opens windows. Between them a job's thread
// may trace a single launch (a spot), out of a small allowance; it never waits for the tracer.
class TracingSwitch {
 public:
  // These are for the tracer. SetWindow also ends a spot whose launch has blocked, and returns
  // false if CUPTI refuses.
  void Attach(const Cupti& cupti);
  bool SetWindow(bool open);
  void Flush(bool forced);
  void AllowSpots(Nanos more);
  void ForbidSpots();
  Nanos spot_cost() const { return spot_cost_; }

  // Rises each time tracing comes on.
  std::uint32_t window() const { return window_; }

  // An untraced launch of a graph overwrites the end times of its last traced one, unless CUPTI has
  // collected them. Records of windows up to this one may have suffered that.
  std::uint32_t last_disturbed_window() const { return disturbed_; }
  void NoteGraphLaunch() {
    if (!has_graphs_.load(std::memory_order_relaxed)) has_graphs_ = true;
    if (!on_ && disturbed_ != window_) disturbed_ = window_.load();
  }

 private:
  friend class SpotTrace;

  bool BeginSpot(Nanos cost, bool first_sight);
  void EndSpot();
  bool Switch(bool on);

  std::mutex mutex_;
  const Cupti* cupti_ = nullptr;
  bool in_spot_ = false;
  bool spots_forbidden_ = false;
  std::atomic<bool> on_ = false;
  std::atomic<bool> has_graphs_ = false;
  std::atomic<std::uint32_t> window_ = 0;
  std::atomic<std::uint32_t> disturbed_ = 0;
  std::atomic<Nanos> allowance_ = 0;
  std::atomic<Nanos> spot_cost_ = 0;
};

// Traces the launch made in its scope if the allowance permits. Windows would miss a kernel that
// runs for a second each minute, and that kernel may be most of the GPU's time.
class SpotTrace {
 public:
  // `wanted` counts down the launches that the tracer has asked for; null means work never seen
  // before. `safe` is false during a stream capture.
  SpotTrace(TracingSwitch& tracing, std::atomic<std::uint8_t>* wanted, bool safe,
            std::uint64_t graph_nodes = 0);
  SpotTrace(const SpotTrace&) = delete;
  SpotTrace& operator=(const SpotTrace&) = delete;
  ~SpotTrace() {
    if (tracing_ != nullptr) tracing_->EndSpot();
  }

 private:
  TracingSwitch* tracing_ = nullptr;
};

}  // namespace cupti_exporter
