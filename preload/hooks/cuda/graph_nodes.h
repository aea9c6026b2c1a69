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

// What the job sets one node of an executable graph to. At most one kind of work is given.
struct NodeChange {
  CUgraphExec exec;
  CUgraphNode node;
  std::optional<KernelNode> kernel{};
  CUgraph child = nullptr;
  const CUDA_MEMCPY3D* copy = nullptr;
  CUcontext copy_context = nullptr;

  // Within an Epoch, a change with the key of one that has been noted leaves the work as it is.
  KnownLaunches::Key KeyFor(std::uint32_t entry_point) const;

  // After the driver has accepted it.
  void Note() const;
};

}  // namespace cupti_exporter
