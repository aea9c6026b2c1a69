#pragma once

#include <semaphore.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

namespace cupti_exporter {

// A word of host memory at which a stream waits until it reads kOpen.
enum class GateState : std::uint32_t { kClosed, kOpen, kClosedAWhile };
using Gate = std::atomic<GateState>;

// Opens a gate that has been closed for a millisecond or two. A launch behind a gate sometimes
// waits for the GPU itself, or for a thread that does; that would be a deadlock. So this runs on a
// thread that never calls the driver, and sleeps while no gate is in use. It must never be
// destroyed.
class GateKeeper {
 public:
  GateKeeper() { sem_init(&alarm_, 0, 0); }

  void Start();

  // The gates must stay mapped for the life of the process.
  void Watch(std::span<Gate> gates);
  void Forget(const Gate* first);

  void Close(Gate& gate);

 private:
  void Run();

  sem_t alarm_{};
  std::atomic<bool> started_ = false;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> closed_lately_ = false;
  std::mutex mutex_;
  std::vector<std::span<Gate>> watched_;
};

}  // namespace cupti_exporter
