#include "preload/hooks/cuda/graph_nodes.h"

#include <algorithm>
#include <array>
#include <span>

#include "preload/hooks/cuda/memory_pools.h"
#include "preload/hooks/cuda/streams.h"

namespace cupti_exporter {
namespace {

// Visits the nodes of a child graph after the node that holds it. How often the body of a
// conditional node runs is known only on the GPU, so it counts as nothing.
template <typename Visit>
void ForEachNode(CUgraph graph, const Visit& visit) {
  const Driver& driver = process->driver;
  // The child graphs that XLA passes in each step fit here, which saves a call and an allocation.
  std::array<CUgraphNode, 8> few{};
  std::size_t count = few.size();
  if (driver.graphGetNodes(graph, few.data(), &count) != CUDA_SUCCESS) return;
  std::vector<CUgraphNode> many;
  std::span<const CUgraphNode> nodes(few.data(), std::min(count, few.size()));
  if (count >= few.size()) nodes = many = NodesOf(driver, graph);
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver.graphNodeGetType(node, &type);
    visit(node, type);
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    if (CUgraph child = ChildOf(driver, node)) ForEachNode(child, visit);
  }
}

Context ContextOrCurrent(CUcontext handle) {
  const Context context = process->contexts.Find(handle);
  return context ? context : CurrentContext();
}

KernelNode KernelAt(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS_v2 parameters{};
  process->driver.graphKernelNodeGetParams(node, &parameters);
  return KernelNode::Of(parameters);
}

// After an unload, a handle may be another kernel's.
std::uint64_t SignatureOf(const KernelNode& kernel) {
  return FingerprintOf(kernel.launch.function, kernel.geometry) ^
         (process->kernel_shapes.clears() << 48);
}

GraphNode Described(CUgraphNode node, const KernelNode& kernel) {
  const Context owner = ContextOrCurrent(kernel.context);
  const Work work = DescribeKernel(kernel.launch, owner, true);
  if (owner) NoteLaunch(work.shape, kernel.launch.function, kernel.geometry, 0);
  return {node, work, SignatureOf(kernel)};
}

GraphNode Described(CUgraphNode node, const CUDA_MEMCPY3D& of, CUcontext context) {
  const Copy copy = Copy::Of(of);
  return {node, DescribeCopies(copy.direction(), 1, copy.bytes, ContextOrCurrent(context), true)};
}

GraphNode ReadNode(CUgraphNode node, CUgraphNodeType type) {
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) return Described(node, KernelAt(node));
  if (CUDA_MEMCPY3D copy{}; type == CU_GRAPH_NODE_TYPE_MEMCPY &&
                            process->driver.graphMemcpyNodeGetParams(node, &copy) == CUDA_SUCCESS) {
    return Described(node, copy, nullptr);
  }
  if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) AddGraphPool(CurrentContext().gpu);
  return {node};
}

}  // namespace

std::vector<GraphNode> ReadGraph(CUgraph graph) {
  std::vector<GraphNode> nodes;
  ForEachNode(graph, [&](CUgraphNode node, CUgraphNodeType type) {
    nodes.push_back(ReadNode(node, type));
  });
  return nodes;
}

void NoteKernelNode(CUgraphExec exec, CUgraphNode node, const KernelNode& kernel) {
  const std::span<const GraphNode> known = process->graphs.NodesFrom(exec, node);
  if (known.empty() || known.front().signature == SignatureOf(kernel)) return;
  process->graphs.SetWork(exec, node, {Described(node, kernel)});
}

// The driver accepts only a child whose nodes have the same order and types as before.
void NoteChildNode(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  const std::span<const GraphNode> known = process->graphs.NodesFrom(exec, node);
  if (known.empty()) return;
  std::size_t at = 0;
  bool same = true;
  ForEachNode(child, [&](CUgraphNode inner, CUgraphNodeType type) {
    same =
        same && ++at < known.size() && type != CU_GRAPH_NODE_TYPE_MEMCPY &&
        (type != CU_GRAPH_NODE_TYPE_KERNEL || known[at].signature == SignatureOf(KernelAt(inner)));
  });
  if (same) return;
  std::vector<GraphNode> nodes = ReadGraph(child);
  nodes.insert(nodes.begin(), {node});
  process->graphs.SetWork(exec, node, nodes);
}

void NoteCopyNode(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D& copy,
                  CUcontext context) {
  process->graphs.SetWork(exec, node, {Described(node, copy, context)});
}

}  // namespace cupti_exporter
