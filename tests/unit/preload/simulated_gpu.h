#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "preload/gpu_time/estimator.h"
#include "preload/gpu_time/events/uncertain_samples.h"

namespace cupti_exporter {

// Streams that run their launches in order and beside each other, with an Estimator that hears of
// a timed launch only once it has finished.
class SimulatedGpu {
 public:
  ShapeId Kernel(std::uint32_t name, std::uint64_t threads = 1) {
    return shapes.Id(
        {Shape::Kind::kKernel, 0, SizeClass(threads), false, shapes.NameId(std::to_string(name))});
  }

  enum Timing { kUntimed, kInWindow, kExtra };
  void Launch(ShapeId shape, Nanos duration, Timing timing, int stream = 0) {
    const Nanos start = std::max(now_, free_at_[stream]);
    free_at_[stream] = start + duration;
    launched_.resize(shapes.size());
    ++launched_[shape];
    if (timing != kUntimed)
      running_.push_back({start, start + duration, shape, 0, timing == kExtra});
  }

  // In a window, but its sample is too uncertain to keep.
  void LaunchUncertain(ShapeId shape, Nanos duration, Nanos least, Nanos most) {
    Launch(shape, duration, kUntimed);
    uncertain_.push_back({shape, 0, least, most});
  }

  // The first `timed` of them fall in a window.
  void LaunchMany(ShapeId shape, Nanos duration, int launches, int timed, int stream = 0) {
    for (int at = 0; at < launches; ++at) {
      Launch(shape, duration, at < timed ? kInWindow : kUntimed, stream);
    }
  }

  // Lets a period pass. The flag `awaiting` is filled in here.
  void Pass(Estimator::Period period) {
    now_ += period.elapsed;
    std::vector<Record> finished;
    for (const Record& record : std::exchange(running_, {})) {
      (record.end <= now_ ? finished : running_).push_back(record);
    }
    period.awaiting = !running_.empty();
    estimator.Measure(finished);
    estimator.Assume(resolver_.Resolve(finished, std::exchange(uncertain_, {})));
    estimator.AccountFor(launched_, period);
  }
  void PassSeconds(int seconds) {
    for (; seconds > 0; --seconds) Pass({kSecond, false, false, false, false});
  }

  void StartAfresh() { estimator.StartAfresh(launched_); }

  double Seconds(ShapeId shape) {
    return static_cast<double>(estimator.Totals().shapes.at(shape).total_ns) / kSecond;
  }
  double BusySeconds() {
    return static_cast<double>(estimator.Totals().gpus.at(0).busy_ns) / kSecond;
  }

  Shapes shapes;
  Estimator estimator{shapes};

 private:
  Nanos now_ = 0;
  std::map<int, Nanos> free_at_;
  std::vector<std::uint64_t> launched_;
  std::vector<Record> running_;
  std::vector<UncertainSample> uncertain_;
  UncertainSamples resolver_;
};

}  // namespace cupti_exporter
