#include "preload/gpu_time/events/timed_clone.h"

#include <algorithm>
#include <utility>

namespace cupti_exporter {
namespace {

struct Edges {
  std::vector<CUgraphNode> from;
  std::vector<CUgraphNode> to;
  std::vector<CUgraphEdgeData> data;
};

// None if the driver cannot tell.
Edges EdgesOf(const Driver& driver, CUgraph graph) {
  std::size_t count = 0;
  if (driver.graphGetEdges(graph, nullptr, nullptr, nullptr, &count) != CUDA_SUCCESS || count == 0)
    return {};
  Edges edges{std::vector<CUgraphNode>(count), std::vector<CUgraphNode>(count),
              std::vector<CUgraphEdgeData>(count)};
  const CUresult result =
      driver.graphGetEdges(graph, edges.from.data(), edges.to.data(), edges.data.data(), &count);
  return result == CUDA_SUCCESS ? edges : Edges{};
}

}  // namespace

std::vector<CUgraphNode> ChainOf(const Driver& driver, CUgraph graph) {
  const Edges edges = EdgesOf(driver, graph);
  std::vector<CUgraphNode> chain = NodesOf(driver, graph);
  const std::size_t count = chain.size();
  std::unordered_map<CUgraphNode, std::size_t> awaited;
  std::unordered_multimap<CUgraphNode, CUgraphNode> followers;
  for (std::size_t edge = 0; edge < edges.from.size(); ++edge) {
    // Such an edge is for kernels that are meant to run together.
    if (edges.data[edge].from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER) return {};
    ++awaited[edges.to[edge]];
    followers.emplace(edges.from[edge], edges.to[edge]);
  }
  std::erase_if(chain, [&](CUgraphNode node) { return awaited.contains(node); });
  for (std::size_t at = 0; at < count; ++at) {
    if (chain.size() != at + 1) return {};
    for (auto [next, end] = followers.equal_range(chain[at]); next != end; ++next) {
      if (--awaited[next->second] == 0) chain.push_back(next->second);
    }
  }
  return chain;
}

TimedClone::TimedClone(const Driver& driver, CUgraph graph, const std::vector<CUgraphNode>& chain)
    : driver_(driver) {
  const CaptureUndisturbed relaxed(driver_);
  if (!Build(graph, chain)) Release();
}

bool TimedClone::Build(CUgraph graph, const std::vector<CUgraphNode>& chain) {
  CUgraph clone = nullptr;
  if (driver_.graphClone(&clone, graph) != CUDA_SUCCESS) return false;
  clone_ = clone;
  PairNodes(graph, clone);
  const Edges edges = EdgesOf(driver_, clone);
  CUgraphNode last = nullptr;
  if (edges.from.empty() ||
      driver_.graphRemoveDependencies(clone, edges.from.data(), edges.to.data(), edges.data.data(),
                                      edges.from.size()) != CUDA_SUCCESS ||
      !AppendEvent(last)) {
    return false;
  }
  for (CUgraphNode original : chain) {
    CUgraphNode node = NodeFor(original);
    if (node == nullptr ||
        driver_.graphAddDependencies(clone, &last, &node, nullptr, 1) != CUDA_SUCCESS ||
        !AppendEvent(last = node)) {
      return false;
    }
  }
  CUgraphExec exec = nullptr;
  if (!AppendEvent(last) || driver_.graphInstantiateWithFlags(&exec, clone, 0) != CUDA_SUCCESS)
    return false;
  exec_ = exec;
  return true;
}

// In the body of a loop, XLA also changes the nodes inside child graphs.
void TimedClone::PairNodes(CUgraph graph, CUgraph clone) {
  for (CUgraphNode original : NodesOf(driver_, graph)) {
    CUgraphNode node = nullptr;
    if (driver_.graphNodeFindInClone(&node, original, clone) != CUDA_SUCCESS) continue;
    nodes_.emplace(original, node);
    if (CUgraph child = ChildOf(driver_, original)) PairNodes(child, ChildOf(driver_, node));
  }
}

bool TimedClone::AppendEvent(CUgraphNode& last) {
  CUevent event = nullptr;
  if (driver_.eventCreate(&event, CU_EVENT_DEFAULT) != CUDA_SUCCESS) return false;
  events_.push_back(event);
  CUgraphNode before = last;
  return driver_.graphAddEventRecordNode(&last, clone_, &before, before != nullptr ? 1 : 0,
                                         event) == CUDA_SUCCESS;
}

CUgraphNode TimedClone::NodeFor(CUgraphNode original) const {
  const auto found = nodes_.find(original);
  return found != nodes_.end() ? found->second : nullptr;
}

std::size_t TimedClone::EventsPassed() const {
  const CaptureUndisturbed relaxed(driver_);
  const auto passed = [&](CUevent event) { return driver_.eventQuery(event) == CUDA_SUCCESS; };
  return std::ranges::partition_point(events_, passed) - events_.begin();
}

bool TimedClone::IsRunning() const {
  const CaptureUndisturbed relaxed(driver_);
  return driver_.eventQuery(events_.back()) == CUDA_ERROR_NOT_READY;
}

std::optional<std::vector<Nanos>> TimedClone::Intervals() const {
  const CaptureUndisturbed relaxed(driver_);
  std::vector<Nanos> intervals;
  for (std::size_t at = 1; at < events_.size(); ++at) {
    float milliseconds = 0;
    if (driver_.eventElapsedTime(&milliseconds, events_[at - 1], events_[at]) != CUDA_SUCCESS)
      return std::nullopt;
    intervals.push_back(static_cast<Nanos>(static_cast<double>(milliseconds) * kMillisecond));
  }
  return intervals;
}

// The driver lets a launch that is under way finish.
void TimedClone::Release() {
  const CaptureUndisturbed relaxed(driver_);
  if (exec_ != nullptr) driver_.graphExecDestroy(std::exchange(exec_, nullptr));
  if (clone_ != nullptr) driver_.graphDestroy(std::exchange(clone_, nullptr));
  for (CUevent event : std::exchange(events_, {})) driver_.eventDestroy(event);
}

}  // namespace cupti_exporter
