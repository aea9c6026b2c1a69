#include "preload/state/graph_execs.h"

namespace cupti_exporter {

void GraphExecs::Weigh(Exec& exec, const GraphNode& node, int sign) {
  if (!node.enabled) return;
  exec.work_items += sign * node.work.size();
  for (const Work& work : node.work) exec.blocks += sign * work.blocks;
}

void GraphExecs::Add(const void* exec, std::uint8_t gpu, std::vector<GraphNode> nodes) {
  auto added = std::make_unique<Exec>();
  added->gpu = gpu;
  added->wanted = 1;
  added->nodes = std::move(nodes);
  for (std::size_t at = 0; at < added->nodes.size(); ++at) {
    added->positions.emplace(added->nodes[at].handle, at);
    Weigh(*added, added->nodes[at], 1);
  }
  Remove(exec);  // One that went with its context.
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

void GraphExecs::Update(const void* exec, std::vector<GraphNode> nodes) {
  const std::lock_guard lock(mutex_);
  const auto found = execs_.find(exec);
  if (found == execs_.end()) return;
  Exec& changed = *found->second;
  Settle(changed);
  for (std::size_t at = 0; at < std::min(nodes.size(), changed.nodes.size()); ++at) {
    Weigh(changed, changed.nodes[at], -1);
    changed.nodes[at].work = std::move(nodes[at].work);
    Weigh(changed, changed.nodes[at], 1);
  }
}

template <typename Change>
void GraphExecs::ChangeNode(const void* exec, const void* node, Change change) {
  const std::lock_guard lock(mutex_);
  const auto found = execs_.find(exec);
  if (found == execs_.end()) return;
  Exec& changed = *found->second;
  const auto position = changed.positions.find(node);
  if (position == changed.positions.end()) return;
  Settle(changed);
  Weigh(changed, changed.nodes[position->second], -1);
  change(changed.nodes[position->second]);
  Weigh(changed, changed.nodes[position->second], 1);
}

void GraphExecs::SetWork(const void* exec, const void* node, std::vector<Work> work) {
  ChangeNode(exec, node, [&](GraphNode& changed) { changed.work = std::move(work); });
}

void GraphExecs::SetEnabled(const void* exec, const void* node, bool enabled) {
  ChangeNode(exec, node, [&](GraphNode& changed) { changed.enabled = enabled; });
}

std::size_t GraphExecs::Settle() {
  const std::lock_guard lock(mutex_);
  std::size_t launched = 0;
  for (const auto& [handle, exec] : execs_) {
    launched += exec->launches != exec->settled ? 1 : 0;
    Settle(*exec);
  }
  return launched;
}

void GraphExecs::Settle(Exec& exec) {
  const std::uint64_t times = exec.launches - exec.settled;
  if (times == 0) return;
  exec.settled += times;
  for (const GraphNode& node : exec.nodes) {
    if (!node.enabled) continue;
    for (const Work& work : node.work) {
      work.CountInto(totals_, shapes_, times);
      if (const std::uint8_t wanted = shapes_.wanted(work.shape)) exec.wanted = wanted;
    }
  }
}

}  // namespace cupti_exporter
