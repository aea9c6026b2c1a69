#pragma once

#include <functional>
#include <istream>
#include <vector>

namespace cupti_exporter::bench {

struct Load {
  std::function<double()> step;  // Runs one step, and returns its nanoseconds.
  int launches_per_step = 0;
};

// `description` is one of: launch_loop THREADS; many_blocks; graph; ranks FILE COUNT.
Load MakeLoad(std::istream& description, const std::vector<int>& cores);

}  // namespace cupti_exporter::bench
