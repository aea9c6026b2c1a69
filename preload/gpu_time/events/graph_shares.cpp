#include "preload/gpu_time/events/graph_shares.h"

#include <cmath>

namespace cupti_exporter {
namespace {

// The mean durations must come this near to the graph's time, and know this share of its nodes.
constexpr double kLeastExplained = 2.0 / 3;
constexpr double kMostExplained = 1.5;
constexpr double kLeastKnown = 0.9;

// A node of a graph of empty kernels takes 0.75 µs on Hopper, and the gap between two kernels of a
// stream 0.87 µs. What lies far beyond that is the time of nodes.
constexpr double kLongestGap = 1500;

Durations Evenly(std::uint64_t runs, double total_ns) {
  const auto total = static_cast<std::uint64_t>(std::llround(total_ns));
  return {runs, total, total / runs, total / runs};
}

}  // namespace

void GraphShares::Divide(ShapeId graph, const GraphContents& contents, const NodeMeans& in_twin,
                         const Estimator& estimator, const Durations& so_far) {
  Durations& before = divided_[graph];
  if (so_far.total_ns <= before.total_ns || so_far.count <= before.count) return;
  const auto spent = static_cast<double>(so_far.total_ns - before.total_ns);
  const std::uint64_t runs = so_far.count - before.count;
  before = so_far;

  const bool has_twin = in_twin.total > 0;
  std::map<ShapeId, double> weights;
  double explained = 0;
  double nodes = 0;
  double known = 0;
  double guessed = 0;
  for (const auto& [id, count] : contents) {
    double mean = in_twin.by_shape.contains(id) ? in_twin.by_shape.at(id) : 0;
    if (!has_twin) {
      Shape outside_graphs = shapes_[id];
      outside_graphs.in_graph = false;
      const ShapeId eager = shapes_.Id(outside_graphs);
      mean = estimator.MeanDurationOf(eager);
      if (mean == 0) guessed += static_cast<double>(shapes_.hints(eager).rough_ns) * count;
    }
    explained += weights[id] = mean * count;
    nodes += count;
    if (mean > 0) known += count;
  }
  if (contents.size() == 1 && known == 0) {
    return Credit(contents.begin()->first, runs * contents.begin()->second, spent);
  }

  // A twin has also timed the nodes that have no one shape. A guess is no node's time, but it keeps
  // that much from going to the others.
  const double listed = std::max(explained + guessed, in_twin.total);
  const double whole = estimator.MeanDurationOf(graph);
  const double gaps = std::clamp(whole - listed, 0.0, std::max(nodes - 1, 0.0) * kLongestGap);
  const double fit = known > 0 ? listed / (whole - gaps) : 0;
  const bool fits = (fit >= kLeastExplained || contents.size() == 1) && fit <= kMostExplained;
  if (!fits || (!has_twin && known < kLeastKnown * nodes))
    return undivided_[graph].Add(Evenly(runs, spent));

  // Nodes run somewhat faster or slower than when they were timed. But time that is left over while
  // some have never been timed is likely to be theirs.
  double to_nodes = (whole - gaps) * (explained / listed);
  if (!has_twin && known < nodes) to_nodes = std::min(to_nodes, explained);
  for (const auto& [id, count] : contents) {
    if (weights[id] > 0)
      Credit(id, runs * count, spent * to_nodes / whole * weights[id] / explained);
  }
  if (const double rest = whole - gaps - to_nodes; rest >= 1)
    undivided_[graph].Add(Evenly(runs, spent * rest / whole));
}

void GraphShares::Credit(ShapeId id, std::uint64_t runs, double total_ns) {
  const Durations durations = Evenly(runs, total_ns);
  credited_[id].Add(durations);
  if (shapes_[id].kind == Shape::Kind::kKernel) {
    kernel_durations_[shapes_[id].gpu][DurationBucket(durations.min_ns)] += runs;
  }
}

void GraphShares::AddTo(GpuTimes& times) const {
  times.shapes.resize(shapes_.size());
  for (const auto& [id, durations] : credited_) times.shapes[id].Add(durations);
  times.undivided = undivided_;
  for (const auto& [gpu, counts] : kernel_durations_) {
    for (std::size_t bucket = 0; bucket < kDurationBuckets; ++bucket) {
      times.gpus[gpu].kernel_durations[bucket] += counts[bucket];
    }
  }
}

}  // namespace cupti_exporter
