#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "preload/calls/driver.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

// A graph's own nodes in the order in which they run. Empty if any two may run side by side.
std::vector<CUgraphNode> ChainOf(const Driver& driver, CUgraph graph);

// An executable clone of a chain, with a timing event before and after each node, and one more at
// the end. What it holds ends with Release, or else with its context.
class TimedClone {
 public:
  // If the driver refuses anything, there is no exec().
  TimedClone(const Driver& driver, CUgraph graph, const std::vector<CUgraphNode>& chain);

  CUgraphExec exec() const { return exec_; }
  CUgraphNode NodeFor(CUgraphNode original) const;  // Null if the driver cannot tell.

  // These three are about its latest launch. The last is as for NodeTimes::Add.
  std::size_t EventsPassed() const;
  bool IsRunning() const;
  std::optional<std::vector<Nanos>> Intervals() const;

  void Release();

 private:
  bool Build(CUgraph graph, const std::vector<CUgraphNode>& chain);
  void PairNodes(CUgraph graph, CUgraph clone);
  bool AppendEvent(CUgraphNode& last);

  const Driver& driver_;
  CUgraph clone_ = nullptr;
  CUgraphExec exec_ = nullptr;
  std::unordered_map<CUgraphNode, CUgraphNode> nodes_;
  std::vector<CUevent> events_;
};

}  // namespace cupti_exporter
