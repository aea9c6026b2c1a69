#include "preload/state/memory_ledger.h"

#include <algorithm>

namespace cupti_exporter {

MemoryLedger::Usage& MemoryLedger::UsageOf(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::kPinned) return totals_.pinned;
  return (allocation.kind == MemoryKind::kDevice ? totals_.device
                                                 : totals_.managed)[allocation.gpu];
}

void MemoryLedger::Hold(const Allocation& allocation, std::uint64_t new_allocations) {
  Usage& usage = UsageOf(allocation);
  usage.bytes += allocation.bytes;
  usage.peak_bytes = std::max(usage.peak_bytes, usage.bytes);
  usage.allocations += new_allocations;
}

void MemoryLedger::Insert(std::uint64_t address, const Allocation& allocation,
                          std::uint64_t new_allocations) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = allocations_.try_emplace(address, allocation);
  if (!added) {
    // The old one went with a context whose end another thread has yet to report.
    UsageOf(entry->second).bytes -= entry->second.bytes;
    entry->second = allocation;
  }
  Hold(allocation, new_allocations);
}

void MemoryLedger::Add(std::uint64_t address, const Allocation& allocation) {
  Insert(address, allocation, 1);
}

void MemoryLedger::Restore(std::uint64_t address, const Allocation& allocation) {
  Insert(address, allocation, 0);
}

std::optional<Allocation> MemoryLedger::Remove(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto node = allocations_.extract(address);
  if (node.empty()) return std::nullopt;
  UsageOf(node.mapped()).bytes -= node.mapped().bytes;
  return node.mapped();
}

void MemoryLedger::RemoveOwnedBy(std::uint32_t context_serial) {
  const std::lock_guard lock(mutex_);
  std::erase_if(allocations_, [&](const auto& entry) {
    if (entry.second.owner != context_serial) return false;
    UsageOf(entry.second).bytes -= entry.second.bytes;
    return true;
  });
}

void MemoryLedger::Create(std::uint64_t handle, const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  handles_.emplace(handle, std::make_shared<Physical>(Physical{allocation, 1}));
  Hold(allocation, 1);
}

void MemoryLedger::Retain(std::uint64_t handle, std::uint64_t mapped_address) {
  const std::lock_guard lock(mutex_);
  auto mapping = mappings_.upper_bound(mapped_address);
  if (mapping == mappings_.begin()) return;
  const auto& [start, physical] = *--mapping;
  if (mapped_address - start >= physical->allocation.bytes) return;
  handles_.emplace(handle, physical);
  ++physical->references;
}

void MemoryLedger::Release(std::uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto node = handles_.extract(handle);
  if (!node.empty()) Dereference(*node.mapped());
}

void MemoryLedger::Map(std::uint64_t address, std::uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(handle);
  if (found != handles_.end() && mappings_.emplace(address, found->second).second) {
    ++found->second->references;
  }
}

void MemoryLedger::Unmap(std::uint64_t address, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  auto mapping = mappings_.lower_bound(address);
  while (mapping != mappings_.end() && mapping->first - address < bytes) {
    Dereference(*mapping->second);
    mapping = mappings_.erase(mapping);
  }
}

void MemoryLedger::Dereference(Physical& physical) {
  if (--physical.references == 0) UsageOf(physical.allocation).bytes -= physical.allocation.bytes;
}

MemoryLedger::Totals MemoryLedger::Read() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace cupti_exporter
