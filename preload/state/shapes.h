#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "snapshot/layout.h"

namespace cupti_exporter {

// In the order of wire::CopyDirection.
enum class Direction : std::uint8_t {
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kPeer,
  kHostToHost
};
inline constexpr std::size_t kDirections = 5;

// Four classes to each doubling of a kernel's threads or a copy's bytes.
inline std::uint8_t SizeClass(std::uint64_t size) {
  if (size < 8) return static_cast<std::uint8_t>(size);
  const int shift = 61 - std::countl_zero(size);
  return static_cast<std::uint8_t>(static_cast<std::uint64_t>(shift) * 4 + (size >> shift));
}

// GPU work that is expected to take about the same time each time. Hooks count by shape, and
// GPU time is measured by shape.
struct Shape {
  enum class Kind : std::uint8_t { kKernel, kCopy, kMemset, kGraph };

  Kind kind;
  std::uint8_t gpu;
  std::uint8_t size_class;
  bool in_graph;
  std::uint32_t
      subject;  // A kernel's name id, a copy's Direction, or the id of a graph's contents.

  bool computes() const { return kind == Kind::kKernel || kind == Kind::kGraph; }
  bool runs_on_gpu() const {
    return kind != Kind::kCopy || Direction(subject) != Direction::kHostToHost;
  }
};

using ShapeId = std::uint32_t;
inline constexpr std::size_t kMaxShapes = 32768;

// What the launch timer and the search for steps want of a shape's launches. A lost update costs a
// sample, no more. Whoever wants more than before ends the Epoch.
struct ShapeHints {
  static constexpr std::uint8_t kExtraSamplesAtFirst = 16;
  static constexpr std::uint8_t kFewExtraSamples = 4;

  std::atomic<std::uint8_t> extra_samples;  // How many more to time even between windows.
  std::atomic<bool> is_long;
  std::atomic<bool> tried;                 // Some launch has been timed, with or without success.
  std::atomic<bool> marks_steps;           // So each launch is stamped.
  std::atomic<std::uint32_t> shortest_ns;  // Of its recent samples, or 0.
  std::atomic<std::uint32_t> rough_ns;     // Of its latest sample that was not kept, or 0.
  std::atomic<std::uint32_t> sought;       // These two as in LaunchMix::Search.
  std::atomic<std::uint8_t> launches_to_search;

  bool any() const {
    return extra_samples.load(std::memory_order_relaxed) != 0 ||
           launches_to_search.load(std::memory_order_relaxed) != 0 ||
           is_long.load(std::memory_order_relaxed);
  }
};

// Numbers shapes and kernel names densely, for good. Any thread may call it.
class Shapes {
 public:
  // Kernels without a name, and those past kMaxKernelRows.
  static constexpr std::uint32_t kUnnamed = 0;

  std::uint32_t NameId(std::string_view mangled);
  std::string Name(std::uint32_t id) const;

  // When the table is nearly full, new shapes lose their size, and after that their name.
  ShapeId Id(Shape shape);

  // These take no lock.
  std::size_t size() const { return size_.load(std::memory_order_acquire); }  // From Id.
  const Shape& operator[](ShapeId id) const { return shapes_[id]; }

  ShapeHints& hints(ShapeId id) { return hints_[id]; }

 private:
  mutable std::mutex mutex_;
  std::deque<std::string> names_{std::string(kOtherLabel)};
  std::unordered_map<std::string_view, std::uint32_t> name_ids_;
  std::unordered_map<std::uint64_t, ShapeId> ids_;
  std::array<Shape, kMaxShapes> shapes_{};
  std::array<ShapeHints, kMaxShapes> hints_{};
  std::atomic<std::size_t> size_ = 0;
};

}  // namespace cupti_exporter
