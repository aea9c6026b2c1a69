#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "preload/gpu_time/estimator.h"

namespace cupti_exporter {

// Gives durations to the samples that were too uncertain to keep. It reads no clock, and one thread
// calls it.
//
// They cannot just be left out, because short launches lose their samples more often than long
// ones: the bounds must be tighter, and they often start on an idle stream. The mean of the kept
// samples is then too high. So each takes the duration of a recent kept sample of its shape that
// lies within its bounds, or the nearest bound if there is none. Wide bounds admit all of them, and
// so leave the mean as it was.
class UncertainSamples {
 public:
  // Both are of one period. A shape that has kept no sample but its first gets no guess.
  std::vector<Estimator::Guess> Resolve(std::span<const Record> kept,
                                        std::span<const UncertainSample> uncertain);

 private:
  struct OfShape {
    std::vector<Nanos> kept;  // The latest last.
    double draw = 0.5;        // In [0, 1). It picks among the samples that fit.
  };

  std::unordered_map<ShapeId, OfShape> shapes_;
};

}  // namespace cupti_exporter
