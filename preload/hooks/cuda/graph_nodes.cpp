#include "preload/hooks/cuda/graph_nodes.h"

#include <bit>

#include "preload/hooks/cuda/memory_pools.h"
#include "preload/hooks/cuda/streams.h"

namespace cupti_exporter {
namespace {

Context ContextOrCurrent(CUcontext handle) {
  const Context context = process->contexts.Find(handle);
  return context ? context : CurrentContext();
}

KernelNode KernelAt(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS_v2 parameters{};
  process->driver.graphKernelNodeGetParams(node, &parameters);
  return KernelNode::Of(parameters);
}

GraphNode Described(CUgraphNode node, const KernelNode& kernel) {
  const Context owner = ContextOrCurrent(kernel.context);
  const Work work = DescribeKernel(kernel.launch, owner, true);
  if (owner) NoteLaunch(work.shape, kernel.launch.function, kernel.geometry, 0);
  return {node, work};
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

// How often the body of a conditional node runs is known only on the GPU, so it counts as nothing.
void AppendNodes(CUgraph graph, std::vector<GraphNode>& nodes) {
  for (CUgraphNode node : NodesOf(process->driver, graph)) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    process->driver.graphNodeGetType(node, &type);
    nodes.push_back(ReadNode(node, type));
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) continue;
    if (CUgraph child = ChildOf(process->driver, node)) AppendNodes(child, nodes);
  }
}

std::uint64_t Combined(std::initializer_list<std::uint64_t> words) {
  std::uint64_t all = 0;
  for (const std::uint64_t word : words) all = std::rotl((all ^ word) * 0x9E3779B97F4A7C15, 32);
  return all;
}

}  // namespace

std::vector<GraphNode> ReadGraph(CUgraph graph) {
  std::vector<GraphNode> nodes;
  AppendNodes(graph, nodes);
  return nodes;
}

KnownLaunches::Key NodeChange::KeyFor(std::uint32_t entry_point) const {
  std::uint64_t work = 0;
  if (kernel) work = FingerprintOf(kernel->launch.function, kernel->geometry);
  if (child != nullptr) work = Combined({KeyOf(child), process->graphs.edits()});
  if (copy != nullptr) {
    work = Combined({copy->srcMemoryType, copy->srcDevice, KeyOf(copy->srcHost),
                     copy->dstMemoryType, copy->dstDevice, KeyOf(copy->dstHost),
                     copy->WidthInBytes * copy->Height * copy->Depth});
  }
  return {Combined({KeyOf(node), work}), process->graphs.revision(), KeyOf(exec), entry_point};
}

void NodeChange::Note() const {
  std::vector<GraphNode> nodes;
  if (kernel) nodes = {Described(node, *kernel)};
  if (copy != nullptr) nodes = {Described(node, *copy, copy_context)};
  if (child != nullptr) {
    // The driver accepts only a child whose nodes have the same order and types as before.
    nodes.push_back({node});
    AppendNodes(child, nodes);
  }
  process->graphs.SetWork(exec, node, nodes);
}

}  // namespace cupti_exporter
