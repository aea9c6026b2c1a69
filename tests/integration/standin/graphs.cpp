// Graphs. An executable graph is a copy, so it outlives the graph that it was made from.
#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <thread>
#include <utility>

#include "tests/integration/standin/queue.h"

namespace standin {
namespace {

Pool<Graph> graphs;
std::atomic<std::uint64_t> launches_with_events = 0;
std::atomic<std::uint64_t> hand_over_ns = 0;

// What is refused for graphs that have event nodes.
enum class Refusal { kNone, kInstantiation, kChange, kLaunch };
std::atomic<Refusal> refusal = Refusal::kNone;

Graph* Clone(const Graph* graph) {
  Graph* clone = NewGraph();
  // A node with an edge of its own comes next after the one that it depends on.
  const auto append = [&](const Work& node, const auto& again) -> void {
    Work& copy = clone->nodes.emplace_back(node);
    copy.original = &node;
    copy.follows |= std::exchange(copy.after, nullptr) != nullptr;
    if (node.child != nullptr) copy.child = Clone(node.child);
    for (const Work& next : graph->nodes) {
      if (next.after == &node) again(next, again);
    }
  };
  for (const Work& node : graph->nodes) {
    if (node.after == nullptr) append(node, append);
  }
  return clone;
}

Work* CopyOf(CUgraphNode node, Graph* executable) {
  for (Work& copy : executable->nodes) {
    if (copy.original == As<Work>(node)) return &copy;
    if (Work* inner = copy.child != nullptr ? CopyOf(node, copy.child) : nullptr) return inner;
  }
  return nullptr;
}

// Nodes pair by position, and keep their handles and whether they are enabled.
CUresult Update(Graph& executable, const Graph& from) {
  if (executable.nodes.size() != from.nodes.size()) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  for (std::size_t at = 0; at < from.nodes.size(); ++at) {
    Work& node = executable.nodes[at];
    const Work before = std::exchange(node, from.nodes[at]);
    node.original = before.original;
    node.enabled = before.enabled;
    node.child = before.child;
    if (node.child != nullptr) Update(*node.child, *from.nodes[at].child);
  }
  return CUDA_SUCCESS;
}

CUresult SubmitNodeByNode(const Graph& graph, Stream* stream) {
  for (const Work& node : graph.nodes) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(hand_over_ns));
    if (const CUresult error = Submit(stream, node)) return error;
  }
  return CUDA_SUCCESS;
}

CUresult SetKernel(Work* work, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  if (work == nullptr || parameters == nullptr) return CUDA_ERROR_INVALID_VALUE;
  work->function = As<Function>(parameters->func);
  work->grid = {parameters->gridDimX, parameters->gridDimY, parameters->gridDimZ};
  work->block = {parameters->blockDimX, parameters->blockDimY, parameters->blockDimZ};
  return CUDA_SUCCESS;
}

bool HasEvents(const Graph* graph) { return std::ranges::any_of(graph->nodes, &Work::event); }

bool Refuses(Refusal what, const Graph* graph) { return refusal == what && HasEvents(graph); }

CUresult Destroy(Graph* graph) {
  graph->nodes.clear();
  graph->live = false;
  return CUDA_SUCCESS;
}

}  // namespace

Graph* NewGraph() {
  Graph* graph = graphs.Take();
  graph->id = NewId();
  graph->observed = IsObserved();
  graph->spoiled = false;
  return graph;
}

CUresult LaunchGraph(Graph* graph, Stream* stream) {
  if (Refuses(Refusal::kLaunch, graph)) return CUDA_ERROR_OUT_OF_MEMORY;
  std::optional<AtOnce> at_once;
  if (HasEvents(graph)) {
    ++launches_with_events;
    if (hand_over_ns != 0) return SubmitNodeByNode(*graph, stream);
    at_once.emplace();
  }
  return Submit(stream, {.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = graph});
}

extern "C" {

CUresult standinLaunchesWithEvents(std::uint64_t* count) {
  *count = launches_with_events;
  return CUDA_SUCCESS;
}

CUresult standinGraphsWithEvents(std::uint64_t* count) {
  *count = 0;
  graphs.ForEach([&](const Graph& graph) { *count += HasEvents(&graph) ? 1 : 0; });
  return CUDA_SUCCESS;
}

CUresult standinHandOverNodesEvery(std::uint64_t nanoseconds) {
  hand_over_ns = nanoseconds;
  return CUDA_SUCCESS;
}

CUresult standinRefuseGraphsWithEvents(Refusal what) {
  refusal = what;
  return CUDA_SUCCESS;
}

void standinSpoilGraphs() {
  graphs.ForEach([](Graph& graph) { graph.spoiled |= graph.observed; });
}

CUresult cuGraphCreate(CUgraph* handle, unsigned /*flags*/) { return Give(handle, NewGraph()); }

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return Give(clone, Clone(As<Graph>(graph)));
}

CUresult cuGraphDestroy(CUgraph handle) { return Destroy(As<Graph>(handle)); }

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph parent, const CUgraphNode* /*after*/,
                                  std::size_t count, CUgraph child) {
  const Work work{
      .type = CU_GRAPH_NODE_TYPE_GRAPH, .child = Clone(As<Graph>(child)), .follows = count > 0};
  return Give(node, &As<Graph>(parent)->nodes.emplace_back(work));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph,
                                     unsigned long long /*flags*/) {
  if (Refuses(Refusal::kInstantiation, As<Graph>(graph))) return CUDA_ERROR_OUT_OF_MEMORY;
  return Give(handle, Clone(As<Graph>(graph)));
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
  return Update(*As<Graph>(handle), *As<Graph>(graph));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec handle, CUgraphNode node, CUgraph child) {
  Work* work = CopyOf(node, As<Graph>(handle));
  if (work == nullptr || work->child == nullptr || Refuses(Refusal::kChange, As<Graph>(handle)))
    return CUDA_ERROR_INVALID_VALUE;
  return Update(*work->child, *As<Graph>(child));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return SetKernel(As<Work>(node), parameters);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return SetKernel(CopyOf(node, As<Graph>(handle)), parameters);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_MEMCPY3D* copy, CUcontext /*context*/) {
  Work* work = CopyOf(node, As<Graph>(handle));
  if (work == nullptr || copy == nullptr) return CUDA_ERROR_INVALID_VALUE;
  work->copy = *copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  Work* work = CopyOf(node, As<Graph>(handle));
  if (work == nullptr || work->child != nullptr) return CUDA_ERROR_INVALID_VALUE;
  work->enabled = enabled != 0;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle) { return Destroy(As<Graph>(handle)); }

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, std::size_t* count) {
  std::deque<Work>& all = As<Graph>(handle)->nodes;
  *count = nodes != nullptr ? std::min(*count, all.size()) : all.size();
  for (std::size_t i = 0; nodes != nullptr && i < *count; ++i) Give(&nodes[i], &all[i]);
  return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph handle, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                         std::size_t* count) {
  std::deque<Work>& all = As<Graph>(handle)->nodes;
  const std::size_t room = from != nullptr ? *count : 0;
  *count = 0;
  for (std::size_t i = 1; i < all.size(); ++i) {
    if (!all[i].follows || (*count)++ >= room) continue;
    Give(&from[*count - 1], &all[i - 1]);
    Give(&to[*count - 1], &all[i]);
    data[*count - 1] = {};
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphRemoveDependencies(CUgraph /*graph*/, const CUgraphNode* /*from*/,
                                   const CUgraphNode* to, const CUgraphEdgeData* /*data*/,
                                   std::size_t count) {
  for (CUgraphNode node : std::span(to, count)) As<Work>(node)->follows = false;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph /*graph*/, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* /*data*/, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) As<Work>(to[i])->after = As<Work>(from[i]);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                   std::size_t count, CUevent event) {
  const Work work{.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                  .event = event,
                  .follows = false,
                  .after = count > 0 ? As<Work>(*after) : nullptr};
  return Give(node, &As<Graph>(graph)->nodes.emplace_back(work));
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
  Work* copy = CopyOf(original, As<Graph>(clone));
  return copy != nullptr ? Give(node, copy) : CUDA_ERROR_INVALID_VALUE;
}

// Stands for a way to change an executable graph that the shim does not know.
CUresult cuGraphExecHostNodeSetParams(CUgraphExec /*handle*/, CUgraphNode /*node*/,
                                      const CUDA_HOST_NODE_PARAMS* /*parameters*/) {
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = As<Work>(node)->type;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* parameters) {
  const Work& work = *As<Work>(node);
  if (work.type != CU_GRAPH_NODE_TYPE_KERNEL) return CUDA_ERROR_INVALID_VALUE;
  *parameters = {};
  parameters->gridDimX = work.grid[0];
  parameters->gridDimY = work.grid[1];
  parameters->gridDimZ = work.grid[2];
  parameters->blockDimX = work.block[0];
  parameters->blockDimY = work.block[1];
  parameters->blockDimZ = work.block[2];
  parameters->sharedMemBytes = work.shared_bytes;
  return work.function->context != nullptr ? Give(&parameters->func, work.function)
                                           : Give(&parameters->kern, work.function);
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* parameters) {
  if (As<Work>(node)->type != CU_GRAPH_NODE_TYPE_MEMCPY) return CUDA_ERROR_INVALID_VALUE;
  *parameters = As<Work>(node)->copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* handle) {
  if (As<Work>(node)->type != CU_GRAPH_NODE_TYPE_GRAPH) return CUDA_ERROR_INVALID_VALUE;
  return Give(handle, As<Work>(node)->child);
}

}  // extern "C"
}  // namespace standin
