#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "preload/state/handle_index.h"
#include "preload/state/work.h"

namespace cupti_exporter {

// A node of a graph, with the kernel or copy that it runs. In a list, the nodes of a child graph
// follow the node that holds it.
struct GraphNode {
  const void* handle;
  std::optional<Work> work{};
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

  // Nothing if the node is unknown or runs nothing. For the thread that may change the graph.
  std::optional<Work> WorkOf(const void* exec, const void* node);

  // `nodes` come from a graph of the same topology. They pair with ours by position, from `first`
  // on or, if that is null, from the start.
  void SetWork(const void* exec, const void* first, const std::vector<GraphNode>& nodes);
  void SetEnabled(const void* exec, const void* node, bool enabled);

  // It changes whenever the work of any executable graph does, or a handle means another graph.
  std::uint32_t revision() const { return revision_.load(std::memory_order_relaxed); }

  // The same for graphs that are not executable, which the job may pass as a node's new child.
  std::uint32_t edits() const { return edits_.load(std::memory_order_relaxed); }
  void NoteEdit() { ++edits_; }

  void Settle();

  // Graphs with the same contents share a shape. It takes a lock only after a change of contents.
  ShapeId ShapeOf(Exec& exec);

  // Never null, and valid for good. Empty for graphs past the limit on what is kept.
  const GraphContents* ContentsOf(const Shape& graph);

 private:
  void Settle(Exec& exec);
  static void Weigh(Exec& exec, const GraphNode& node, int sign);
  void Replace(Exec& exec, GraphNode& node, const std::optional<Work>& work, bool enabled);
  static std::span<GraphNode> Tail(Exec* exec, const void* node);

  std::atomic<std::uint32_t> revision_ = 0;
  std::atomic<std::uint32_t> edits_ = 0;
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
