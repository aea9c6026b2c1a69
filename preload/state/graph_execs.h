#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "preload/state/handle_index.h"
#include "preload/state/work.h"

namespace cupti_exporter {

// A node of a graph with what it runs: nothing, one kernel or copy, or all of a child graph.
struct GraphNode {
  const void* handle;
  std::vector<Work> work;
  bool enabled = true;
};

// What each executable graph holds. A launch only raises that graph's count; Settle multiplies the
// counts out later, and before any change. Any thread may call it.
class GraphExecs {
 public:
  struct Exec {
    std::atomic<std::uint64_t> launches = 0;
    std::atomic<std::uint64_t> work_items = 0;
    std::atomic<std::uint64_t> blocks = 0;
    std::atomic<std::uint8_t> wanted = 0;  // As Shapes::wanted.
    std::uint8_t gpu = 0;

   private:
    friend GraphExecs;
    std::uint64_t settled = 0;
    std::vector<GraphNode> nodes;
    std::unordered_map<const void*, std::size_t> positions;
  };

  // `totals` is a block that no thread writes otherwise.
  GraphExecs(Shapes& shapes, Counters& totals) : shapes_(shapes), totals_(totals) {}

  void Add(const void* exec, std::uint8_t gpu, std::vector<GraphNode> nodes);
  void Remove(const void* exec);

  // Null if unknown. Valid until Remove, which the job may not call during a launch. It takes a
  // lock only when the graph has dropped out of the cache.
  Exec* Find(const void* exec);

  // `nodes` come from another graph of the same topology, and pair with ours by position.
  void Update(const void* exec, std::vector<GraphNode> nodes);
  void SetWork(const void* exec, const void* node, std::vector<Work> work);
  void SetEnabled(const void* exec, const void* node, bool enabled);

  // Returns how many different graphs were launched since the last call. A graph among them with a
  // shape that the tracer wants measured becomes wanted itself.
  std::size_t Settle();

 private:
  void Settle(Exec& exec);
  static void Weigh(Exec& exec, const GraphNode& node, int sign);
  template <typename Change>
  void ChangeNode(const void* exec, const void* node, Change change);

  Shapes& shapes_;
  Counters& totals_;
  std::mutex mutex_;
  std::unordered_map<const void*, std::unique_ptr<Exec>> execs_;
  HandleIndex<14> cache_;
};

}  // namespace cupti_exporter
