#include "preload/hooks/entry_points.h"

extern "C" {
std::ptrdiff_t thread_slot_offset;
std::atomic<void*> stub_targets[STUB_COUNT];
extern char stubs[];
}

namespace cupti_exporter {

void* EntryPoints::Stub(std::uint32_t number) { return stubs + std::size_t{number} * STUB_BYTES; }

void* EntryPoints::Wrap(std::string_view name, void* real, void* hook, bool per_thread_stream) {
  if (bypassed_ || (real >= Stub(0) && real < Stub(STUB_COUNT))) return real;
  const std::lock_guard lock(mutex_);
  const auto next = static_cast<std::uint32_t>(size_);
  for (std::uint32_t number = 0; number < next; ++number) {
    if (entries_[number].real == real && entries_[number].name.data() == name) return Stub(number);
  }
  if (next == STUB_COUNT) return real;
  EntryPoint& entry = entries_[next];
  entry.real = real;
  entry.per_thread_stream = per_thread_stream;
  name.copy(entry.name.data(), entry.name.size() - 1);
  stub_targets[next] = hook != nullptr ? hook : real;
  size_.store(next + 1, std::memory_order_release);
  return Stub(next);
}

void EntryPoints::Bypass() {
  bypassed_ = true;
  for (std::size_t number = 0; number < size(); ++number) {
    stub_targets[number] = entries_[number].real;
  }
}

}  // namespace cupti_exporter
