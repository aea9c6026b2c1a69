#pragma once

#include <cstdint>

#include "preload/state/shapes.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

struct Counters;

// Work at least this long has windows of its own. It is cheap to time for what it tells, and the
// short work that runs beside it can be known as such only if it is timed too.
inline constexpr Nanos kLongWork = 200 * kMicrosecond;

// One launch as the GPU ran it.
struct Record {
  Nanos start;
  Nanos end;
  ShapeId shape;
  std::uint32_t graph_launch;  // For a shape in a graph: the same for all nodes of one launch.

  bool alone = false;        // Timed as an extra sample, with no record of what ran beside it.
  std::uint32_t sample = 0;  // The launch timer numbers its samples from 1.

  // Of a sample: its place in the launch log of the thread that made it.
  const Counters* thread = nullptr;
  std::uint64_t position = 0;
  bool outlasted_call = false;  // It was seen unfinished well after its call had returned.

  Nanos duration() const { return end - start; }
};

// A timed launch of a kernel or graph, of whose duration only wide bounds are known.
struct UncertainSample {
  ShapeId shape;
  std::uint32_t sample;  // As in Record.
  Nanos least;
  Nanos most;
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
