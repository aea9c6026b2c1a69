#include "preload/gpu_time/events/node_times.h"

#include <algorithm>

namespace cupti_exporter {
namespace {

// On Hopper, a node starts this much later after an event than another event does.
constexpr double kStartOfNode = 1400;

// The difference of two readings is good to about this much, and may come out below zero.
constexpr double kShortestNode = kMicrosecond;

// The driver's code is cold for the first nodes, which costs it as much as this many more would.
constexpr std::size_t kColdNodes = 3;

// Until when the GPU may have waited for the host to hand over a node and the event after it.
Nanos MayWaitUntil(std::size_t node, std::size_t nodes, HandOver hand_over) {
  if (node >= hand_over.events_passed) return 0;
  const std::size_t handed_over = std::min(node + 1 + kColdNodes, nodes);
  return hand_over.call * static_cast<Nanos>(handed_over) / static_cast<Nanos>(nodes);
}

// Another process's time slice only ever lengthens a reading, so of two this takes the shorter.
double LowMedian(std::vector<Nanos> readings) {
  std::ranges::sort(readings);
  return static_cast<double>(readings[(readings.size() - 1) / 2]);
}

}  // namespace

void NodeTimes::Add(std::span<const Nanos> intervals, HandOver hand_over) {
  Nanos reached = 0;
  for (std::size_t at = 0; at < readings_.size(); ++at) {
    const Nanos reading = intervals[at];
    const Nanos until = MayWaitUntil(at, readings_.size(), hand_over);
    const Nanos longest_wait = std::min(std::max<Nanos>(until - reached, 0), reading);
    // On an H200, real waits were up to about half of that bound.
    if (longest_wait <= reading / 4) {
      readings_[at].sure.push_back(reading);
    } else {
      readings_[at].rough.push_back(reading - longest_wait / 2);
    }
    reached += reading;
  }
  of_nothing_.push_back(intervals.back());
}

NodeMeans NodeTimes::Means() const {
  NodeMeans means;
  if (of_nothing_.empty()) return means;
  const double of_events = LowMedian(of_nothing_) + kStartOfNode;
  std::map<ShapeId, double> nodes;
  for (std::size_t at = 0; at < shapes_.size(); ++at) {
    const auto& [sure, rough] = readings_[at];
    const double duration =
        std::max(LowMedian(sure.empty() ? rough : sure) - of_events, kShortestNode);
    means.total += duration;
    if (const std::optional<ShapeId>& shape = shapes_[at]; shape && !sure.empty()) {
      double& mean = means.by_shape[*shape];
      mean += (duration - mean) / ++nodes[*shape];
    }
  }
  return means;
}

}  // namespace cupti_exporter
