#pragma once

#include <map>
#include <vector>

#include "preload/gpu_time/estimator.h"
#include "preload/gpu_time/events/node_times.h"
#include "preload/state/graph_execs.h"

namespace cupti_exporter {

// Divides each graph's measured time among the kernels and copies inside it. One thread calls it.
//
// The shares are the mean durations in the graph's twin, or else those of the same work outside
// graphs: most frameworks run a step eagerly before they capture it. The gaps between nodes go to
// no node. Where those means are missing or do not add up to about the graph's time, the time stays
// the graph's, and does not go to a guess.
class GraphShares {
 public:
  explicit GraphShares(Shapes& shapes) : shapes_(shapes) {}

  // `so_far` is the estimator's cumulative total for the shape `graph`.
  void Divide(ShapeId graph, const GraphContents& contents, const NodeMeans& in_twin,
              const Estimator& estimator, const Durations& so_far);

  void AddTo(GpuTimes& times) const;

 private:
  void Credit(ShapeId id, std::uint64_t runs, double total_ns);

  Shapes& shapes_;
  std::map<ShapeId, Durations> divided_;
  std::map<ShapeId, Durations> credited_;
  std::map<ShapeId, Durations> undivided_;
  std::map<std::uint8_t, std::array<std::uint64_t, kDurationBuckets>> kernel_durations_;
};

}  // namespace cupti_exporter
