#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "snapshot/layout.h"

namespace cupti_exporter {

enum class MemoryKind : std::uint8_t { kDevice, kPinned, kManaged };

struct Allocation {
  MemoryKind kind;
  std::uint8_t gpu;     // Ignored for pinned memory.
  std::uint32_t owner;  // The serial of the context whose end frees it, or 0 if none does.
  std::uint64_t bytes;
  std::uint64_t pool = 0;  // The stream-ordered pool that it is from.
  bool plain = false;      // Its addresses stay its GPU's, or stay pinned, until they are freed.
};

// The memory that the process holds from the driver. Any thread may call it.
//
// Hooks remove an entry before the driver frees it and restore it on failure, because the driver
// may hand the same address to another thread before the first one returns.
class MemoryLedger {
 public:
  struct Usage {
    std::uint64_t bytes = 0;
    std::uint64_t peak_bytes = 0;
    std::uint64_t allocations = 0;
  };
  struct Totals {
    std::array<Usage, kMaxGpus> device;
    std::array<Usage, kMaxGpus> managed;
    Usage pinned;
  };

  // `address` may be any handle that no other live allocation has.
  void Add(std::uint64_t address, const Allocation& allocation);
  std::optional<Allocation> Remove(std::uint64_t address);
  void Restore(std::uint64_t address, const Allocation& allocation);
  void RemoveOwnedBy(std::uint32_t context_serial);

  // Whether these bytes all lie in one plain allocation or one mapping. They then stay where they
  // are until that is freed or unmapped.
  bool IsFixed(std::uint64_t address, std::uint64_t bytes) const;

  // Physical memory of the virtual memory API lives while it has a handle or a mapping. Handles
  // that were imported are unknown here, and so count for the process that made them.
  void Create(std::uint64_t handle, const Allocation& allocation);
  void Retain(std::uint64_t handle, std::uint64_t mapped_address);
  void Release(std::uint64_t handle);
  void Map(std::uint64_t address, std::uint64_t handle);
  void Unmap(std::uint64_t address, std::uint64_t bytes);

  // A pool holds what it has reserved, and at least its live allocations. Its first one adds it.
  void AddPool(std::uint64_t pool, MemoryKind kind, std::uint8_t gpu);
  void SetReserved(std::uint64_t pool, std::uint64_t bytes);
  void RemovePool(std::uint64_t pool);
  std::vector<std::uint64_t> Pools() const;
  bool has_pools() const { return has_pools_.load(std::memory_order_relaxed); }

  Totals Read() const;

 private:
  struct Physical {
    Allocation allocation;
    std::uint64_t references = 0;
  };
  using PhysicalPointer = std::shared_ptr<Physical>;
  using Handles = std::unordered_multimap<std::uint64_t, PhysicalPointer>;

  struct Pool {
    Allocation spare;  // What it has reserved beyond its live allocations.
    std::uint64_t live_bytes = 0;
    std::uint64_t reserved_bytes = 0;
  };

  PhysicalPointer MappingOf(std::uint64_t address, std::uint64_t bytes) const;
  Usage& UsageOf(const Allocation& allocation);
  void Drop(const Allocation& allocation);
  void CountSpare(Pool& pool);
  void Hold(const Allocation& allocation, std::uint64_t new_allocations);
  void Insert(std::uint64_t address, const Allocation& allocation, std::uint64_t new_allocations);
  void Dereference(Physical& physical);

  mutable std::mutex mutex_;
  Totals totals_;
  std::map<std::uint64_t, Allocation> allocations_;
  Handles handles_;  // One entry for each reference.
  std::map<std::uint64_t, PhysicalPointer> mappings_;
  std::map<std::uint64_t, Pool> pools_;
  std::atomic<bool> has_pools_ = false;
};

}  // namespace cupti_exporter
