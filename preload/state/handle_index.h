#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "preload/state/epoch.h"

namespace cupti_exporter {

// A cache from a driver handle to what we know of it. Find takes no lock and may run beside any
// other call. A miss is always allowed: the cache empties itself when half full.
// Keys are never 0, and the value 0 means unknown.
template <int kBits>
class HandleIndex {
 public:
  HandleIndex() = default;
  // For one whose answers are remembered elsewhere. The epoch ends when any is taken back.
  explicit HandleIndex(Epoch& epoch) : epoch_(&epoch) {}

  std::uint64_t Find(std::uint64_t key) const {
    if (key == 0) return 0;
    for (std::size_t at = Home(key), left = kSize; left > 0; at = (at + 1) % kSize, --left) {
      const Entry& entry = entries_[at];
      const std::uint64_t found = entry.key.load(std::memory_order_acquire);  // From Set.
      if (found != key) [[unlikely]] {
        if (found == 0) break;
        continue;
      }
      const std::uint64_t value = entry.value.load(std::memory_order_acquire);
      // Between the two loads the entry may have been cleared and given to another key.
      return entry.key.load(std::memory_order_relaxed) == key ? value : 0;
    }
    return 0;
  }

  void Set(std::uint64_t key, std::uint64_t value) {
    const std::lock_guard lock(mutex_);
    if (used_.size() >= kSize / 2) ClearLocked();
    std::size_t at = Home(key);
    while (entries_[at].key != 0 && entries_[at].key != key) at = (at + 1) % kSize;
    const bool known = entries_[at].key != 0;
    const bool changes = known && entries_[at].value != 0 && entries_[at].value != value;
    if (!known) used_.push_back(at);
    entries_[at].value.store(value, std::memory_order_release);
    entries_[at].key.store(key, std::memory_order_release);
    if (changes && epoch_ != nullptr) epoch_->End();
  }

  void Forget(std::uint64_t key) {
    if (Find(key) != 0) Set(key, 0);
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    ClearLocked();
  }

 private:
  static constexpr std::size_t kSize = std::size_t{1} << kBits;

  struct Entry {
    std::atomic<std::uint64_t> key;
    std::atomic<std::uint64_t> value;
  };

  static std::size_t Home(std::uint64_t key) { return key * 0x9E3779B97F4A7C15 >> (64 - kBits); }

  void ClearLocked() {
    for (const std::size_t at : used_) entries_[at].key = 0;
    used_.clear();
    if (epoch_ != nullptr) epoch_->End();
  }

  std::array<Entry, kSize> entries_{};
  std::mutex mutex_;
  std::vector<std::size_t> used_;
  Epoch* epoch_ = nullptr;
};

inline std::uint64_t KeyOf(const void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

}  // namespace cupti_exporter
