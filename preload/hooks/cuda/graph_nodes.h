// Turns the nodes of graphs, and the arguments of calls that change them, into GraphNodes.
#pragma once

#include <cuda.h>

#include <vector>

#include "preload/hooks/cuda/describe_work.h"
#include "preload/hooks/cuda/launch_details.h"
#include "preload/state/graph_execs.h"

namespace cupti_exporter {

// The parameters of a kernel node, from any of their versions.
struct KernelNode {
  KernelLaunch launch;
  Geometry geometry;
  CUcontext context = nullptr;

  template <typename Parameters>
  static KernelNode Of(const Parameters& of) {
    KernelNode node{KernelLaunch::Of(of.func, of), Geometry::Of(of)};
    if constexpr (requires { of.kern; }) {
      if (of.func == nullptr) node.launch.function = reinterpret_cast<CUfunction>(of.kern);
      node.context = of.ctx;
    }
    return node;
  }
};

std::vector<GraphNode> ReadGraph(CUgraph graph);

// For a node of an executable graph that the job has changed. XLA changes each one in each step,
// while the GPU waits, so the first two do little if only a kernel's arguments are new.
void NoteKernelNode(CUgraphExec exec, CUgraphNode node, const KernelNode& kernel);
void NoteChildNode(CUgraphExec exec, CUgraphNode node, CUgraph child);
void NoteCopyNode(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D& copy, CUcontext context);

}  // namespace cupti_exporter
