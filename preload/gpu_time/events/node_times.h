#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "preload/state/shapes.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

struct NodeMeans {
  std::map<ShapeId, double> by_shape;  // The mean duration of one node.
  double total = 0;                    // Of all nodes, with a shape or not. 0 if none was timed.
};

// The driver hands a twin to the GPU node by node, and an idle GPU begins at once.
struct HandOver {
  Nanos call = 0;                 // The length of the launch call.
  std::size_t events_passed = 0;  // By the GPU, when that call returned.
};

// What the nodes of a graph took in the launches of its twin. One thread at a time calls it.
class NodeTimes {
 public:
  // In the order in which they run. A node has no shape unless it runs just one kernel or copy.
  explicit NodeTimes(std::vector<std::optional<ShapeId>> shapes)
      : shapes_(std::move(shapes)), readings_(shapes_.size()) {}

  // The times from each event to the next: one for each node, and one with nothing in it.
  void Add(std::span<const Nanos> intervals, HandOver hand_over);

  // A node whose readings may all be mostly the GPU's wait for the host counts only in the total.
  NodeMeans Means() const;

 private:
  struct Readings {
    std::vector<Nanos> sure;
    std::vector<Nanos> rough;  // Each is the middle of its bounds.
  };

  std::vector<std::optional<ShapeId>> shapes_;
  std::vector<Readings> readings_;
  std::vector<Nanos> of_nothing_;
};

}  // namespace cupti_exporter
