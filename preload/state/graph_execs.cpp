#include "preload/state/graph_execs.h"

namespace cupti_exporter {

void GraphExecs::Weigh(Exec& exec, const GraphNode& node, int sign) {
  if (!node.enabled || !node.work) return;
  exec.work_items += sign;
  if ((exec.contents[node.work->shape] += sign) == 0) exec.contents.erase(node.work->shape);
  exec.shape = Exec::kChanged;
}

void GraphExecs::Replace(Exec& exec, GraphNode& node, const std::optional<Work>& work,
                         bool enabled) {
  if (enabled == node.enabled && work == node.work) return;
  ++revision_;
  Settle(exec);
  Weigh(exec, node, -1);
  node.work = work;
  node.enabled = enabled;
  Weigh(exec, node, 1);
}

void GraphExecs::Add(const void* exec, std::uint8_t gpu, std::vector<GraphNode> nodes) {
  auto added = std::make_unique<Exec>();
  added->gpu = gpu;
  added->nodes = std::move(nodes);
  for (std::size_t at = 0; at < added->nodes.size(); ++at) {
    added->positions.emplace(added->nodes[at].handle, at);
    Weigh(*added, added->nodes[at], 1);
  }
  Remove(exec);  // One that went with its context.
  ++revision_;
  const std::lock_guard lock(mutex_);
  cache_.Set(KeyOf(exec), KeyOf((execs_[exec] = std::move(added)).get()));
}

void GraphExecs::Remove(const void* exec) {
  const std::lock_guard lock(mutex_);
  const auto node = execs_.extract(exec);
  if (node.empty()) return;
  cache_.Forget(KeyOf(exec));
  Settle(*node.mapped());
}

GraphExecs::Exec* GraphExecs::Find(const void* exec) {
  if (const std::uint64_t cached = cache_.Find(KeyOf(exec))) return reinterpret_cast<Exec*>(cached);
  const std::lock_guard lock(mutex_);
  const auto found = execs_.find(exec);
  if (found == execs_.end()) return nullptr;
  cache_.Set(KeyOf(exec), KeyOf(found->second.get()));
  return found->second.get();
}

std::span<GraphNode> GraphExecs::Tail(Exec* exec, const void* node) {
  if (exec == nullptr) return {};
  if (node == nullptr) return exec->nodes;
  const auto position = exec->positions.find(node);
  if (position == exec->positions.end()) return {};
  return std::span(exec->nodes).subspan(position->second);
}

std::optional<Work> GraphExecs::WorkOf(const void* exec, const void* node) {
  const std::span<const GraphNode> ours = Tail(Find(exec), node);
  return ours.empty() ? std::nullopt : ours.front().work;
}

void GraphExecs::SetWork(const void* exec, const void* first, const std::vector<GraphNode>& nodes) {
  Exec* changed = Find(exec);
  const std::span<GraphNode> ours = Tail(changed, first);
  const std::lock_guard lock(mutex_);
  for (std::size_t at = 0; at < std::min(nodes.size(), ours.size()); ++at)
    Replace(*changed, ours[at], nodes[at].work, ours[at].enabled);
}

void GraphExecs::SetEnabled(const void* exec, const void* node, bool enabled) {
  Exec* changed = Find(exec);
  const std::span<GraphNode> ours = Tail(changed, node);
  const std::lock_guard lock(mutex_);
  if (!ours.empty()) Replace(*changed, ours.front(), ours.front().work, enabled);
}

ShapeId GraphExecs::ShapeOf(Exec& exec) {
  if (const ShapeId known = exec.shape; known != Exec::kChanged) return known;
  constexpr std::size_t kMaxContentEntries = 65536;
  const std::lock_guard lock(mutex_);
  auto found = content_ids_.find(exec.contents);
  if (found == content_ids_.end() && content_entries_ < kMaxContentEntries &&
      contents_.size() < kMaxKernelRows) {
    found = content_ids_.emplace(exec.contents, contents_.size()).first;
    contents_.push_back(&found->first);
    content_entries_ += exec.contents.size();
  }
  return exec.shape = shapes_.Id({Shape::Kind::kGraph, exec.gpu, SizeClass(exec.work_items), false,
                                  found != content_ids_.end() ? found->second : 0});
}

const GraphContents* GraphExecs::ContentsOf(const Shape& graph) {
  const std::lock_guard lock(mutex_);
  return contents_[graph.subject];
}

void GraphExecs::Settle() {
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, exec] : execs_) Settle(*exec);
}

void GraphExecs::Settle(Exec& exec) {
  const std::uint64_t times = exec.launches - exec.settled;
  if (times == 0) return;
  exec.settled += times;
  for (const GraphNode& node : exec.nodes) {
    if (node.enabled && node.work) node.work->CountInto(totals_, shapes_, times);
  }
}

}  // namespace cupti_exporter
