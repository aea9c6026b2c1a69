// Notes what a kernel's launch asks of the GPU, for the summary's occupancy.
#pragma once

#include <cuda.h>

#include <array>

#include "preload/state/shapes.h"

namespace cupti_exporter {

struct Geometry {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;

  // From any of the driver's structs that describe a launch.
  template <typename Parameters>
  static Geometry Of(const Parameters& of) {
    return {{of.gridDimX, of.gridDimY, of.gridDimZ},
            {of.blockDimX, of.blockDimY, of.blockDimZ},
            of.sharedMemBytes};
  }

  // From the arguments of cuLaunchKernel, and of cuLaunchKernelEx.
  template <typename... Rest>
  static Geometry OfCall(CUfunction /*function*/, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                         Rest... /*rest*/) {
    return {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared};
  }
  template <typename... Rest>
  static Geometry OfCall(const CUlaunchConfig* config, Rest... /*rest*/) {
    return Of(*config);
  }
};

std::uint64_t FingerprintOf(CUfunction function, const Geometry& geometry);

// Only after the driver has accepted the launch or the graph: asking about a kernel that is not yet
// loaded would load it. `launches` is the shape's count so far. A launch like the one that was
// noted takes no lock and makes no call.
void NoteLaunch(ShapeId shape, CUfunction function, const Geometry& geometry,
                std::uint64_t launches);

}  // namespace cupti_exporter
