#include "preload/gpu_time/events/node_times.h"

#include <algorithm>

namespace cupti_exporter {
namespace {

// On Hopper, a node starts this much later after an event than another event does.
constexpr double kStartOfNode = 1400;

// The difference of two readings is good to about this much, and may come out below zero.
constexpr double kShortestNode = kMicrosecond;

// Another process's time slice only ever lengthens a reading, so of two this takes the shorter.
double LowMedian(std::vector<Nanos> readings) {
  std::ranges::sort(readings);
  return static_cast<double>(readings[(readings.size() - 1) / 2]);
}

}  // namespace

void NodeTimes::Add(std::span<const Nanos> intervals) {
  for (std::size_t at = 0; at < readings_.size(); ++at) readings_[at].push_back(intervals[at]);
}

NodeMeans NodeTimes::Means() const {
  NodeMeans means;
  if (readings_.back().empty()) return means;
  const double of_events = LowMedian(readings_.back()) + kStartOfNode;
  std::map<ShapeId, double> nodes;
  for (std::size_t at = 0; at < shapes_.size(); ++at) {
    const double duration = std::max(LowMedian(readings_[at]) - of_events, kShortestNode);
    means.total += duration;
    if (const std::optional<ShapeId>& shape = shapes_[at]) {
      double& mean = means.by_shape[*shape];
      mean += (duration - mean) / ++nodes[*shape];
    }
  }
  return means;
}

}  // namespace cupti_exporter
