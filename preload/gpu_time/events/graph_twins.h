// XLA's kernels run only inside graphs, where no event of ours can reach them. So such a graph gets
// a *twin*: a clone with timing events between its nodes, which is launched in its place three
// times, early in its life. This is why that cannot harm the job.
//
// 1. The job's own graph is never changed. The twin runs the same nodes in the same order, and a
//    twin that the driver refuses to build or to launch has run nothing, so the job's is launched.
// 2. Each change that the job makes to its graph is passed to the twin, with the same arguments,
//    inside the same call. A change that cannot be passed on retires the twin. So does any call of
//    a graph function that we do not know to leave executable graphs alone.
// 3. Only XLA's graphs get twins, since another program may change a graph from the GPU, or count
//    on the driver to order the launches of one graph. XLA runs the same kernels one by one
//    whenever it is profiled, and it holds a lock of its own around every use of a graph.
// 4. The graph must be a chain with no collective in it, so the events keep no two kernels apart
//    that could have needed each other. They do make their hardware queue wait, so the job must
//    have queues to spare; see HardwareQueues::HasRoomForTwin.
// 5. Building and destroying a graph may wait for the GPU. So the twin is built and destroyed
//    inside the calls that do the same for the job's graph.
// 6. Only the job's thread reads the events, inside a launch of that graph, so their context is
//    alive. A launch that follows a timing event of the job's is never the twin's.
//
// Launching the job's own graph in pieces, with cuGraphNodeSetEnabled, would need no clone. But
// with driver 580 on an H100, that makes XLA's graphs fail with CUDA_ERROR_LAUNCH_FAILED.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "preload/gpu_time/events/node_times.h"
#include "preload/gpu_time/events/timed_clone.h"

namespace cupti_exporter {

// The lock of the graph's owner lets one thread at a time call it.
class Twin {
 public:
  // `shapes` are as for NodeTimes, and `shape` is the whole graph's.
  Twin(TimedClone clone, std::vector<std::optional<ShapeId>> shapes, ShapeId shape)
      : clone_(std::move(clone)), times_(std::move(shapes)), shape_(shape) {}

  TimedClone& clone() { return clone_; }
  ShapeId shape() const { return shape_; }

  // Only while it is in use does it need the job's changes.
  bool in_use() const { return launches_left_ > 0 && turns_left_ > 0; }
  void Retire() { turns_left_ = 0; }

  // At each launch of the job's graph. Whether the twin may run in its place.
  bool TakeTurn(Nanos now);

  // As soon as the launch call has returned. `call` is its length.
  void NoteLaunched(Nanos call);

  // The means so far, if a launch has ended since the last call.
  std::optional<NodeMeans> Collect();
  bool done() const { return !in_use() && !unread_; }

 private:
  TimedClone clone_;
  NodeTimes times_;
  const ShapeId shape_;
  int launches_left_ = 3;
  int turns_left_ = 40;  // The job may not allow a launch at first, or ever.
  Nanos next_turn_ = 0;
  std::optional<HandOver> unread_;
};

// The twins of a process, and what they have measured. Any thread may call it.
class GraphTwins {
 public:
  // Whether such a graph still needs a twin, and the time spent so far allows one. `budget` is a
  // share of wall time.
  bool Wants(ShapeId graph, double budget);
  void Add(CUgraphExec exec, std::shared_ptr<Twin> twin);
  void Charge(Nanos spent) { spent_ += spent; }

  // Null for most graphs, and for a twin that is done. Without any other, it takes no lock.
  std::shared_ptr<Twin> Find(CUgraphExec exec);

  // After each launch of a graph that Find knows.
  void Collect(CUgraphExec exec, Twin& twin);

  // Also one that is done.
  std::shared_ptr<Twin> Remove(CUgraphExec exec);

  NodeMeans MeansOf(ShapeId graph);

 private:
  using Twins = std::unordered_map<CUgraphExec, std::shared_ptr<Twin>>;

  const Nanos started_ = SteadyNow();
  std::atomic<Nanos> spent_ = 0;
  std::atomic<bool> any_at_work_ = false;

  std::mutex mutex_;  // Never held during a driver call.
  Twins at_work_;
  Twins done_;
  std::map<ShapeId, NodeMeans> means_;
};

}  // namespace cupti_exporter
