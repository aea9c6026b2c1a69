#pragma once

#include <atomic>
#include <cstdint>

namespace cupti_exporter {

// Tells threads that what they remember of their launches may be out of date. Any thread may call
// it: a writer after its change, and a reader before it looks up what it will remember.
class Epoch {
 public:
  std::uint32_t get() const { return number_.load(std::memory_order_acquire); }  // From End.
  void End() { number_.fetch_add(1, std::memory_order_release); }

 private:
  std::atomic<std::uint32_t> number_ = 1;
};

}  // namespace cupti_exporter
