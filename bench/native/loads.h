#pragma once

#include <functional>
#include <istream>
#include <vector>

namespace cupti_exporter::bench {

struct Load {
  std::function<double()> step;  // Runs one step, and returns its nanoseconds.
  int launches_per_step = 0;
  std::function<double()> raw_step{};  // The same through the driver's own entry points, if it can.
};

// `description` is one of: launch_loop THREADS; many_blocks; graph; ranks FILE COUNT.
Load MakeLoad(std::istream& description, const std::vector<int>& cores);

}  // namespace cupti_exporter::bench
