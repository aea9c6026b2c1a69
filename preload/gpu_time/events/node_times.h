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

// What the nodes of a graph took in the launches of its twin. One thread at a time calls it.
class NodeTimes {
 public:
  // In the order in which they run. A node has no shape unless it runs just one kernel or copy.
  explicit NodeTimes(std::vector<std::optional<ShapeId>> shapes)
      : shapes_(std::move(shapes)), readings_(shapes_.size() + 1) {}

  // The times from each event to the next: one for each node, and one with nothing in it.
  void Add(std::span<const Nanos> intervals);

  NodeMeans Means() const;

 private:
  std::vector<std::optional<ShapeId>> shapes_;
  std::vector<std::vector<Nanos>> readings_;
};

}  // namespace cupti_exporter
