#include "preload/gpu_time/events/graph_twins.h"

namespace cupti_exporter {
namespace {

// The GPU's clock takes a moment to settle under load, and the graph's first launch is cold.
constexpr Nanos kBetweenTurns = 250 * kMillisecond;

// XLA builds all its graphs anew after each compilation, so some jobs never stop asking for twins.
constexpr double kTwinShare = 0.1;
constexpr double kFreeAtStart = 100 * kMillisecond;

}  // namespace

bool Twin::TakeTurn(Nanos now) {
  if (next_turn_ == 0) next_turn_ = now + kBetweenTurns;
  if (!in_use() || unread_ || now < next_turn_) return false;
  next_turn_ = now + kBetweenTurns;
  --turns_left_;
  return true;
}

void Twin::NoteLaunched(Nanos call) {
  --launches_left_;
  unread_ = {call, clone_.EventsPassed()};
}

std::optional<NodeMeans> Twin::Collect() {
  if (!unread_ || clone_.IsRunning()) return std::nullopt;
  const HandOver hand_over = *unread_;
  unread_.reset();
  const std::optional<std::vector<Nanos>> intervals = clone_.Intervals();
  if (!intervals) return std::nullopt;
  times_.Add(*intervals, hand_over);
  return times_.Means();
}

bool GraphTwins::Wants(ShapeId graph, double budget) {
  const double allowed =
      kFreeAtStart + budget * kTwinShare * static_cast<double>(SteadyNow() - started_);
  const std::lock_guard lock(mutex_);
  return static_cast<double>(spent_) < allowed && !means_.contains(graph);
}

void GraphTwins::Add(CUgraphExec exec, std::shared_ptr<Twin> twin) {
  const std::lock_guard lock(mutex_);
  at_work_[exec] = std::move(twin);
  any_at_work_ = true;
}

std::shared_ptr<Twin> GraphTwins::Find(CUgraphExec exec) {
  if (!any_at_work_) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto found = at_work_.find(exec);
  return found != at_work_.end() ? found->second : nullptr;
}

void GraphTwins::Collect(CUgraphExec exec, Twin& twin) {
  std::optional<NodeMeans> means = twin.Collect();
  const std::lock_guard lock(mutex_);
  if (means) means_[twin.shape()] = std::move(*means);
  if (twin.done()) done_.insert(at_work_.extract(exec));
  any_at_work_ = !at_work_.empty();
}

std::shared_ptr<Twin> GraphTwins::Remove(CUgraphExec exec) {
  const std::lock_guard lock(mutex_);
  auto node = at_work_.extract(exec);
  if (node.empty()) node = done_.extract(exec);
  any_at_work_ = !at_work_.empty();
  return node.empty() ? nullptr : node.mapped();
}

NodeMeans GraphTwins::MeansOf(ShapeId graph) {
  const std::lock_guard lock(mutex_);
  const auto found = means_.find(graph);
  return found != means_.end() ? found->second : NodeMeans{};
}

}  // namespace cupti_exporter
