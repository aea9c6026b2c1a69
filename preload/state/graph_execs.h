#pragma once

#include <atomic>
#include <map>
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

// How often one launch of a graph runs each shape.
using GraphContents = std::map<ShapeId, std::uint32_t>;

// What each executable graph holds. A launch only raises that graph's count; Settle multiplies the
// counts out later, and before any change. Any thread may call it.
class GraphExecs {
 public:
  struct Exec {
    std::atomic<std::uint64_t> launches = 0;
    std::atomic<std::uint64_t> work_items = 0;
    std::uint8_t gpu = 0;

   private:
    friend GraphExecs;
    static constexpr ShapeId kChanged = kMaxShapes;
    std::atomic<ShapeId> shape = kChanged;
    GraphContents contents;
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

  void Settle();

  // Graphs with the same contents share a shape. It takes a lock only after a change of contents.
  ShapeId ShapeOf(Exec& exec);

  // Never null, and valid for good. Empty for graphs past the limit on what is kept.
  const GraphContents* ContentsOf(const Shape& graph);

 private:
  void Settle(Exec& exec);
  static void Weigh(Exec& exec, const GraphNode& node, int sign);
  void Replace(Exec& exec, GraphNode& node, GraphNode changed);
  template <typename Change>
  void ChangeNode(const void* exec, const void* node, Change change);

  Shapes& shapes_;
  Counters& totals_;
  std::mutex mutex_;
  std::unordered_map<const void*, std::unique_ptr<Exec>> execs_;
  HandleIndex<14> cache_;
  std::map<GraphContents, std::uint32_t> content_ids_{{{}, 0}};
  std::vector<const GraphContents*> contents_{&content_ids_.begin()->first};
  std::size_t content_entries_ = 0;
};

}  // namespace cupti_exporter
