// What monitoring costs the job, in nanoseconds of its time. docs/performance.md has the
// measurements. They are those of a job that waits for its own launches: one whose CPU runs ahead
// of the GPU pays less.
#pragma once

#include <cstdint>

#include "preload/clock.h"

namespace cupti_exporter {

// What the job has done, in all or in some span of time.
struct Load {
  std::uint64_t calls = 0;
  std::uint64_t launches = 0;  // Kernels and copies outside graphs.
  std::uint64_t blocks = 0;
  std::uint64_t graph_launches = 0;
  std::uint64_t graph_nodes = 0;

  Load operator-(const Load& earlier) const {
    return {calls - earlier.calls, launches - earlier.launches, blocks - earlier.blocks,
            graph_launches - earlier.graph_launches, graph_nodes - earlier.graph_nodes};
  }
};

inline double Cost(std::uint64_t count, double each) { return static_cast<double>(count) * each; }

inline double HookCost(const Load& load) {
  return Cost(load.calls, 2) + Cost(load.launches + load.graph_launches, 30);
}

// Paid from the moment CUPTI attaches, whether or not it traces.
inline double AttachedCost(const Load& load) {
  return Cost(load.launches, 1000) + Cost(load.graph_nodes, 500);
}

// Paid on top while a window is open.
inline double TracingCost(const Load& load) {
  return Cost(load.launches, 2500) + Cost(load.graph_nodes, 1400) + Cost(load.blocks, 0.07);
}

// Exact mode times every driver call and traces every runtime call.
inline double ExactCallCost(const Load& load) { return Cost(load.calls, 250); }

inline Nanos SpotCost(std::uint64_t graph_nodes) {
  return 100 * kMicrosecond + static_cast<Nanos>(graph_nodes) * 4 * kMicrosecond;
}

inline constexpr Nanos kMaxSpotAllowance = 20 * kMillisecond;

}  // namespace cupti_exporter
