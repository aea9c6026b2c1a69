// CUDA graphs. Their nodes are read when they are instantiated or changed, so that a launch only
// has to raise one count.
#include "preload/hooks/cuda/call.h"
#include "preload/hooks/cuda/graph_nodes.h"
#include "preload/hooks/cuda/hook_table.h"
#include "preload/hooks/cuda/submit.h"
#include "preload/hooks/cuda/twinning.h"
#include "preload/hooks/nccl/graphs.h"
#include "preload/hooks/nccl/launch.h"
#include "preload/state/faults.h"

namespace cupti_exporter {
namespace {

// NCCL's kernels may have come into it in some way that the hooks do not follow.
std::vector<GraphNode> ReadFor(CUgraphExec exec, CUgraph graph) {
  std::vector<GraphNode> nodes = ReadGraph(graph);
  nccl::NoteGraph(exec, graph);
  const auto has_nccl = [](const GraphNode& node) {
    return node.work && IsOfNccl(node.work->shape);
  };
  nccl::Ledger* of_nccl = nccl::ledger;
  if (of_nccl != nullptr && nccl::RequestsIn(exec).empty() && std::ranges::any_of(nodes, has_nccl))
    of_nccl->NoteUnseenOperations();
  return nodes;
}

template <typename... Rest>
CUresult Instantiate(CUgraphExec* exec, CUgraph graph, Rest... rest) {
  const void* caller = __builtin_return_address(0);
  return OnSuccess(Call().Timed(exec, graph, rest...), [&] {
    process->graphs.Add(*exec, CurrentContext().gpu, ReadFor(*exec, graph));
    OfferTwin(*exec, graph, caller);
  });
}

template <typename... Rest>
CUresult Update(CUgraphExec exec, CUgraph graph, Rest... rest) {
  return OnSuccess(Call().Timed(exec, graph, rest...), [&] {
    RetireTwin(exec);
    process->graphs.SetWork(exec, nullptr, ReadFor(exec, graph));
  });
}

// XLA changes most nodes in each step, while the GPU waits, and nearly always only their arguments.
// So a thread remembers the changes that it has noted, as it does launches on the short path.
template <typename... Rest>
CUresult ChangeNode(const NodeChange& change, Rest... rest) {
  const Call call;
  KnownLaunches& known = call.counters().known_launches;
  const std::uint32_t epoch = process->epoch.get();
  const KnownLaunches::Key key = change.KeyFor(call.entry_point());
  known.Prefetch(key);
  return OnSuccess(call.Sampled(change.exec, change.node, rest...), [&] {
    if (known.Find(key, epoch) != nullptr) return;
    const bool has_twin = PassToTwin(call, change.exec, change.node, rest...);
    change.Note();
    if (!has_twin) known.Remember(change.KeyFor(call.entry_point()), epoch, {});
  });
}

template <typename Parameters>
CUresult SetKernel(CUgraphExec exec, CUgraphNode node, const Parameters* kernel) {
  NodeChange change{exec, node};
  if (kernel != nullptr) change.kernel = KernelNode::Of(*kernel);
  return ChangeNode(change, kernel);
}

CUresult SetCopy(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* copy, CUcontext context) {
  return ChangeNode({.exec = exec, .node = node, .copy = copy, .copy_context = context}, copy,
                    context);
}

CUresult SetMemset(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* memset,
                   CUcontext context) {
  return ChangeNode({exec, node}, memset, context);
}

CUresult SetChild(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  return ChangeNode({.exec = exec, .node = node, .child = child}, child);
}

CUresult SetAny(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams* any) {
  NodeChange change{exec, node};
  const CUgraphNodeType type = any != nullptr ? any->type : CU_GRAPH_NODE_TYPE_EMPTY;
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    change.kernel = KernelNode::Of(any->kernel);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    change.copy = &any->memcpy.copyParams;
    change.copy_context = any->memcpy.copyCtx;
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    change.child = any->graph.graph;
  }
  return ChangeNode(change, any);
}

// For a call that can give a graph other work without giving it other nodes.
template <typename... Arguments>
CUresult Edit(Arguments... arguments) {
  const Call call;
  process->graphs.NoteEdit();
  return call.TimedIfExact(arguments...);
}

CUresult DestroyGraph(CUgraph graph) {
  const Call call;
  process->graphs.NoteEdit();
  Guarded([&] { nccl::NoteGraph(graph); });
  return call.TimedIfExact(graph);
}

CUresult SetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  return OnSuccess(Call().Sampled(exec, node, enabled), [&] {
    RetireTwin(exec);
    process->graphs.SetEnabled(exec, node, enabled != 0);
  });
}

CUresult Destroy(CUgraphExec exec) {
  const Call call;
  std::shared_ptr<Twin> twin;
  Guarded([&] {
    twin = launch_timer->twins().Remove(exec);
    process->graphs.Remove(exec);
    nccl::NoteGraph(exec);
  });
  return OnSuccess(call.Timed(exec), [&] {
    if (twin) twin->clone().Release();
  });
}

// The next four matter only for NCCL's operations.

CUresult CreateGraph(CUgraph* graph, unsigned flags) {
  return OnSuccess(Call().TimedIfExact(graph, flags), [&] { nccl::NoteGraph(*graph); });
}

CUresult CloneGraph(CUgraph* clone, CUgraph graph) {
  return OnSuccess(Call().TimedIfExact(clone, graph), [&] { nccl::NoteGraph(*clone, graph); });
}

CUresult AddChild(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                  CUgraph child) {
  return OnSuccess(Call().TimedIfExact(node, graph, after, count, child),
                   [&] { nccl::NoteChildGraph(graph, child); });
}

// The node's parameters are the last argument of each ABI.
template <typename... Rest>
CUresult AddAny(CUgraphNode* node, CUgraph graph, Rest... rest) {
  return OnSuccess(Call().TimedIfExact(node, graph, rest...), [&] {
    const CUgraphNodeParams& any = *std::get<sizeof...(Rest) - 1>(std::tuple(rest...));
    if (any.type == CU_GRAPH_NODE_TYPE_GRAPH) nccl::NoteChildGraph(graph, any.graph.graph);
  });
}

CUresult SubmitGraph(const Call& call, CUgraphExec handle, CUstream stream, ShapeId shape) {
  GraphTwins& twins = launch_timer->twins();
  std::shared_ptr<Twin> twin;
  bool by_twin = false;
  Guarded([&] {
    twin = twins.Find(handle);
    by_twin = twin && LaunchTwin(*twin, shape, call, stream);
  });
  if (by_twin) return CUDA_SUCCESS;
  const CUresult result = Submit(
      call, call.Stream(stream), LaunchSample::Kind::kKernel, [&](Context) { return shape; },
      [&] { return call.Sampled(handle, stream); });
  // After the launch, so that the GPU does not wait for it.
  return OnSuccess(result, [&] {
    if (twin) twins.Collect(handle, *twin);
  });
}

CUresult Launch(CUgraphExec handle, CUstream stream) {
  const Call call;
  GraphExecs::Exec* exec = nullptr;
  Guarded([&] { exec = process->graphs.Find(handle); });
  if (exec == nullptr) return call.Sampled(handle, stream);

  ShapeId shape = 0;
  std::vector<nccl::Request> requests;
  Guarded([&] {
    shape = process->graphs.ShapeOf(*exec);
    requests = nccl::RequestsIn(handle);
  });
  for (nccl::Request& request : requests) request.stream = call.Stream(stream);
  std::optional<nccl::Launch> of_nccl;
  if (!requests.empty()) of_nccl.emplace(nccl::Ledger::Call{"cuGraphLaunch", true}, requests);
  const CUresult result = SubmitGraph(call, handle, stream, shape);
  if (of_nccl) of_nccl->Finish(result == CUDA_SUCCESS ? nccl::kSuccess : nccl::kCudaError);
  if (result == CUDA_SUCCESS && !IsCapturing(call.Stream(stream))) {
    exec->launches.fetch_add(1, std::memory_order_relaxed);
    Counters& counters = call.counters();
    counters.shapes[shape].Add(1);
    counters.gpu_graph_launches[exec->gpu].Add(1);
    process->stamps.Log(counters, shape);
    counters.graph_nodes.Add(exec->work_items.load(std::memory_order_relaxed));
    UpdateMemoryPools();
  }
  return result;
}

}  // namespace

std::span<const Hook> GraphHooks() {
  // The headers no longer declare these ABIs.
  void* const instantiate_with_log =
      reinterpret_cast<void*>(&Instantiate<CUgraphNode*, char*, size_t>);
  static const std::array kHooks = {
      Hook{"cuGraphInstantiate", 10000, instantiate_with_log},
      Hook{"cuGraphInstantiate_v2", 11000, instantiate_with_log},
      Hook{"cuGraphExecUpdate", 10020,
           reinterpret_cast<void*>(&Update<CUgraphNode*, CUgraphExecUpdateResult*>)},
      Hook{"cuGraphExecKernelNodeSetParams", 10010,
           reinterpret_cast<void*>(&SetKernel<CUDA_KERNEL_NODE_PARAMS_v1>)},
      Hook{"cuGraphKernelNodeSetParams", 10000,
           reinterpret_cast<void*>(&Edit<CUgraphNode, const CUDA_KERNEL_NODE_PARAMS_v1*>)},

      HOOK(cuGraphInstantiateWithFlags, , 11040, Instantiate),
      HOOK(cuGraphInstantiateWithParams, , 12000, Instantiate),
      HOOK(cuGraphExecUpdate, _v2, 12000, Update),
      HOOK(cuGraphExecKernelNodeSetParams, _v2, 12000, SetKernel),
      HOOK(cuGraphExecMemcpyNodeSetParams, , 10020, SetCopy),
      HOOK(cuGraphExecMemsetNodeSetParams, , 10020, SetMemset),
      HOOK(cuGraphExecChildGraphNodeSetParams, , 11010, SetChild),
      HOOK(cuGraphExecNodeSetParams, , 12020, SetAny),
      HOOK(cuGraphNodeSetEnabled, , 11060, SetEnabled),
      HOOK(cuGraphKernelNodeSetParams, _v2, 12000, Edit),
      HOOK(cuGraphMemcpyNodeSetParams, , 10000, Edit),
      HOOK(cuGraphNodeSetParams, , 12020, Edit),
      HOOK(cuGraphDestroyNode, , 10000, Edit),
      HOOK(cuGraphExecDestroy, , 10000, Destroy),
      HOOK(cuGraphCreate, , 10000, CreateGraph),
      HOOK(cuGraphClone, , 10000, CloneGraph),
      HOOK(cuGraphDestroy, , 10000, DestroyGraph),
      HOOK(cuGraphAddChildGraphNode, , 10000, AddChild),
      HOOK(cuGraphAddNode, , 12020, AddAny),
      HOOK(cuGraphAddNode, _v2, 12030, AddAny),
      HOOK(cuGraphLaunch, , 10000, Launch),
  };
  return kHooks;
}

}  // namespace cupti_exporter
