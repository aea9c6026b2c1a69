#pragma once

#include <cstdint>

#include "preload/clock.h"
#include "preload/state/shapes.h"

namespace cupti_exporter {

// One kernel, copy or memset as the GPU ran it.
struct Record {
  enum class Kind : std::uint8_t { kKernel, kCopy, kHostCopy, kMemset };

  Nanos start;
  Nanos end;
  Kind kind;
  std::uint8_t gpu;
  ShapeId shape;  // A memset has none.
  std::uint32_t stream;
  std::uint32_t launch;  // Shared by all nodes of one graph launch.
  std::uint32_t graph;   // 0 outside graphs.
  std::uint32_t window;

  Nanos duration() const { return end - start; }
};

// Durations added up, with their extremes.
struct Durations {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t min_ns = 0;
  std::uint64_t max_ns = 0;

  void Add(const Durations& more) {
    total_ns += more.total_ns;
    if (more.count == 0) return;
    min_ns = count == 0 ? more.min_ns : std::min(min_ns, more.min_ns);
    max_ns = std::max(max_ns, more.max_ns);
    count += more.count;
  }
  void Add(std::uint64_t duration) { Add({1, duration, duration, duration}); }
};

}  // namespace cupti_exporter
