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

// For a call that changes one node. `note` updates what the graph is known to run.
template <typename Note, typename... Rest>
CUresult ChangeNode(Note note, CUgraphExec exec, CUgraphNode node, Rest... rest) {
  const Call call;
  return OnSuccess(call.Sampled(exec, node, rest...), [&] {
    PassToTwin(call, exec, node, rest...);
    note();
  });
}

template <typename Parameters>
CUresult SetKernel(CUgraphExec exec, CUgraphNode node, const Parameters* kernel) {
  return ChangeNode([&] { NoteKernelNode(exec, node, KernelNode::Of(*kernel)); }, exec, node,
                    kernel);
}

CUresult SetCopy(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* copy, CUcontext context) {
  return ChangeNode([&] { NoteCopyNode(exec, node, *copy, context); }, exec, node, copy, context);
}

CUresult SetMemset(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* memset,
                   CUcontext context) {
  return ChangeNode([] {}, exec, node, memset, context);
}

CUresult SetChild(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  return ChangeNode([&] { NoteChildNode(exec, node, child); }, exec, node, child);
}

CUresult SetAny(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams* any) {
  const auto note = [&] {
    if (any->type == CU_GRAPH_NODE_TYPE_KERNEL) {
      NoteKernelNode(exec, node, KernelNode::Of(any->kernel));
    } else if (any->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      NoteCopyNode(exec, node, any->memcpy.copyParams, any->memcpy.copyCtx);
    } else if (any->type == CU_GRAPH_NODE_TYPE_GRAPH) {
      NoteChildNode(exec, node, any->graph.graph);
    }
  };
  return ChangeNode(note, exec, node, any);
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

// The next five matter only for NCCL's operations.

CUresult CreateGraph(CUgraph* graph, unsigned flags) {
  return OnSuccess(Call().TimedIfExact(graph, flags), [&] { nccl::NoteGraph(*graph); });
}

CUresult CloneGraph(CUgraph* clone, CUgraph graph) {
  return OnSuccess(Call().TimedIfExact(clone, graph), [&] { nccl::NoteGraph(*clone, graph); });
}

CUresult DestroyGraph(CUgraph graph) {
  const Call call;
  Guarded([&] { nccl::NoteGraph(graph); });
  return call.TimedIfExact(graph);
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

      HOOK(cuGraphInstantiateWithFlags, , 11040, Instantiate),
      HOOK(cuGraphInstantiateWithParams, , 12000, Instantiate),
      HOOK(cuGraphExecUpdate, _v2, 12000, Update),
      HOOK(cuGraphExecKernelNodeSetParams, _v2, 12000, SetKernel),
      HOOK(cuGraphExecMemcpyNodeSetParams, , 10020, SetCopy),
      HOOK(cuGraphExecMemsetNodeSetParams, , 10020, SetMemset),
      HOOK(cuGraphExecChildGraphNodeSetParams, , 11010, SetChild),
      HOOK(cuGraphExecNodeSetParams, , 12020, SetAny),
      HOOK(cuGraphNodeSetEnabled, , 11060, SetEnabled),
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
