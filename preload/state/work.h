#pragma once

#include <cstdint>

#include "preload/state/contexts.h"
#include "preload/state/counters.h"
#include "preload/state/shapes.h"

namespace cupti_exporter {

// A kernel, or copies that the driver carries out as one.
struct Work {
  ShapeId shape;
  std::uint16_t context_counter;
  std::uint64_t operations;  // Of copies; 0 marks a kernel.
  std::uint64_t bytes;

  bool operator==(const Work&) const = default;

  void CountInto(Counters& counters, const Shapes& shapes, std::uint64_t times) const {
    counters.shapes[shape].Add(times);
    if (operations == 0) {
      counters.context_launches[context_counter].Add(times);
      return;
    }
    CopyCounters& copies = counters.copies[shapes[shape].gpu][shapes[shape].subject];
    copies.operations.Add(operations * times);
    copies.bytes.Add(bytes * times);
  }
};

}  // namespace cupti_exporter
