#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "preload/hooks/stub_layout.h"

// What the stubs read.
extern "C" {
extern std::ptrdiff_t thread_slot_offset;
extern std::atomic<void*> stub_targets[STUB_COUNT];
}

namespace cupti_exporter {

struct EntryPoint {
  void* real;
  bool per_thread_stream;  // The null stream means this thread's, not the legacy one.
  std::array<char, 71> name;
};

// The name that people know: cuMemcpyHtoD for cuMemcpyHtoD_v2_ptds, cudaMalloc for
// cudaMalloc_v3020.
inline std::string_view WithoutAbiSuffix(std::string_view symbol) {
  return symbol.substr(0, std::min(symbol.find("_v"), symbol.find("_pt")));
}

// The driver functions that the job has asked for, each with its stub. Any thread may call it.
class EntryPoints {
 public:
  // Returns a stub that counts the call and goes on to `hook`, or to `real` if that is null.
  // Returns `real` itself if it is a stub already, or if the stubs are used up or bypassed.
  void* Wrap(std::string_view name, void* real, void* hook, bool per_thread_stream);

  // Sends every call straight to the driver from now on. It takes no lock.
  void Bypass();
  bool bypassed() const { return bypassed_; }

  static void* Stub(std::uint32_t number);

  std::size_t size() const { return size_.load(std::memory_order_acquire); }  // From Wrap.
  const EntryPoint& operator[](std::size_t number) const { return entries_[number]; }

  // Held across fork, so that a child that has yet to start CUDA finds the table whole.
  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  std::array<EntryPoint, STUB_COUNT> entries_{};
  std::atomic<std::size_t> size_ = 0;
  std::atomic<bool> bypassed_ = false;
};

}  // namespace cupti_exporter
