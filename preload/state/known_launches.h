#pragma once

#include <array>
#include <cstdint>

#include "preload/state/shapes.h"
#include "snapshot/layout.h"

namespace cupti_exporter {

// One thread's memory of the launches that need only be counted, each in half a cache line. It also
// holds the changes to graphs that need nothing at all. A newer entry may take the place of an
// older. It starts as zero pages, as Counter does.
class KnownLaunches {
 public:
  struct Key {
    std::uint64_t subject;  // Such as a kernel's handle.
    std::uint64_t size;     // In threads or bytes.
    std::uint64_t stream;   // As from StreamKey.
    std::uint32_t entry_point;
  };

  // Where a launch is counted.
  struct Account {
    std::uint16_t shape;
    std::uint16_t counter : 15;  // A kernel's Context::counter, or a copy's GPU.
    std::uint16_t stamped : 1;
  };
  static_assert(kMaxShapes <= 1 << 16 && kMaxGpus + kMaxContextRows <= 1 << 15);

  struct alignas(32) Entry {
    std::uint64_t subject;
    std::uint64_t stream;
    std::uint32_t size;
    std::uint32_t epoch;
    std::uint16_t entry_point;
    std::uint16_t successor;  // The place of the launch that followed it last time.
    Account account;
  };

  // Null unless it was remembered in this Epoch.
  [[gnu::always_inline]] const Entry* Find(const Key& key, std::uint32_t epoch) const {
    const std::size_t place = PlaceOf(key);
    if (Holds(entries_[place], key, epoch)) [[likely]] {
      return &entries_[place];
    }
    return Holds(entries_[place ^ 1], key, epoch) ? &entries_[place ^ 1] : nullptr;
  }

  void Prefetch(const Key& key) const { __builtin_prefetch(&entries_[PlaceOf(key)]); }

  void Remember(const Key& key, std::uint32_t epoch, Account account) {
    if (key.size > UINT32_MAX || Find(key, epoch) != nullptr) return;
    const std::size_t place = PlaceOf(key);
    Entry& entry = entries_[entries_[place].epoch == epoch ? place ^ 1 : place];
    entry = {key.subject,
             key.stream,
             static_cast<std::uint32_t>(key.size),
             epoch,
             static_cast<std::uint16_t>(key.entry_point),
             entry.successor,
             account};
  }

  // An entry that is needed once in a step has left the caches by then. But steps repeat, so the
  // next one can be fetched while the job prepares its launch. `previous` is the caller's to keep.
  [[gnu::always_inline]] void PrefetchSuccessor(const Entry& launched, std::uint16_t& previous) {
    const auto place = static_cast<std::uint16_t>(&launched - entries_.data());
    entries_[previous].successor = place;
    previous = place;
    __builtin_prefetch(&entries_[launched.successor], 1);
  }

 private:
  // Of the 150 launches that differ in a training step, three seldom share a pair of places.
  static constexpr int kBits = 11;

  static std::size_t PlaceOf(const Key& key) {
    return (key.subject + key.size + key.stream) * 0x9E3779B97F4A7C15 >> (64 - kBits);
  }

  // With one branch, where == would have five.
  static bool Holds(const Entry& entry, const Key& key, std::uint32_t epoch) {
    return ((entry.subject ^ key.subject) | (entry.size ^ key.size) | (entry.stream ^ key.stream) |
            (entry.entry_point ^ key.entry_point) | (entry.epoch ^ epoch)) == 0;
  }

  alignas(64) std::array<Entry, std::size_t{1} << kBits> entries_;
};

}  // namespace cupti_exporter
