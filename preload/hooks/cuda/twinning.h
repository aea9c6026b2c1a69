// What the hooks for graphs do about twins. graph_twins.h has the reasons.
#pragma once

#include <cuda.h>

#include "preload/gpu_time/events/launch_timer.h"
#include "preload/hooks/cuda/call.h"

namespace cupti_exporter {

// After GraphExecs has the new graph. `caller` is the code that instantiated it.
void OfferTwin(CUgraphExec exec, CUgraph graph, const void* caller);

// After the driver has accepted the job's call, which has these same arguments. Returns false if
// the graph has no twin that needs its changes, and then it never will.
template <typename... Rest>
bool PassToTwin(const Call& call, CUgraphExec exec, CUgraphNode node, Rest... rest) {
  GraphTwins& twins = launch_timer->twins();
  const std::shared_ptr<Twin> twin = twins.Find(exec);
  if (twin == nullptr || !twin->in_use()) return false;
  const JobDelays::Timer delay(process->delays, JobDelays::Cause::kSample);
  const auto change =
      reinterpret_cast<CUresult (*)(CUgraphExec, CUgraphNode, Rest...)>(call.real());
  CUgraphNode own = twin->clone().NodeFor(node);
  if (own == nullptr || change(twin->clone().exec(), own, rest...) != CUDA_SUCCESS) twin->Retire();
  twins.Charge(delay.elapsed());
  return true;
}

void RetireTwin(CUgraphExec exec);

// Returns whether the twin was launched, in place of the job's graph. That has `shape` at present.
bool LaunchTwin(Twin& twin, ShapeId shape, const Call& call, CUstream stream);

}  // namespace cupti_exporter
