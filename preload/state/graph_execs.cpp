#include "preload/state/graph_execs.h"

namespace cupti_exporter {

void GraphExecs::Weigh(Exec& exec, const GraphNode& node, int sign) {
  if (!node.enabled) return;
  exec.work_items += sign * node.work.size();
  for (const Work& work : node.work) {
    if ((exec.contents[work.shape] += sign) == 0) exec.contents.erase(work.shape);
  }
  exec.shape = Exec::kChanged;
}

// Most updates change only a kernel's arguments, and so nothing here.
void GraphExecs::Replace(Exec& exec, GraphNode& node, GraphNode changed) {
  if (changed.enabled == node.enabled && changed.work == node.work) return;
  Settle(exec);
  Weigh(exec, node, -1);
  node = std::move(changed);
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
  for (std::size_t at = 0; at < std::min(nodes.size(), changed.nodes.size()); ++at) {
    GraphNode& node = changed.nodes[at];
    Replace(changed, node, {node.handle, std::move(nodes[at].work), node.enabled});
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
  GraphNode replacement = changed.nodes[position->second];
  change(replacement);
  Replace(changed, changed.nodes[position->second], std::move(replacement));
}

void GraphExecs::SetWork(const void* exec, const void* node, std::vector<Work> work) {
  ChangeNode(exec, node, [&](GraphNode& changed) { changed.work = std::move(work); });
}

void GraphExecs::SetEnabled(const void* exec, const void* node, bool enabled) {
  ChangeNode(exec, node, [&](GraphNode& changed) { changed.enabled = enabled; });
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
    if (!node.enabled) continue;
    for (const Work& work : node.work) work.CountInto(totals_, shapes_, times);
  }
}

}  // namespace cupti_exporter
