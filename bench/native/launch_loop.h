#pragma once

#include <barrier>
#include <thread>
#include <vector>

#include "bench/native/gpu.h"
#include "bench/native/pinning.h"

namespace cupti_exporter::bench {

// Threads that each launch batches of empty kernels into a stream of their own. The caller of
// Batch is the first of them.
class LaunchLoop {
 public:
  LaunchLoop(int threads, const std::vector<int>& cores) : meeting_(threads) {
    for (int i = 1; i < threads; ++i) {
      others_.emplace_back([this, stream = NewStream(), core = cores[i % cores.size()]] {
        UseFirstGpu();
        const Pinning pinning(core);
        for (meeting_.arrive_and_wait(); launch_ != nullptr; meeting_.arrive_and_wait()) {
          LaunchMany(launch_, empty_, stream, kBatch);
          meeting_.arrive_and_wait();
        }
      });
    }
  }

  ~LaunchLoop() {
    launch_ = nullptr;
    meeting_.arrive_and_wait();
  }

  int launches_per_batch() const { return kBatch * static_cast<int>(others_.size() + 1); }

  // Nanoseconds until every thread has launched its batch. The wait for the GPU is not timed.
  // Not inlined, so that every caller times the same code.
  [[gnu::noinline]] double Batch(LaunchFunction launch) {
    launch_ = launch;
    const double elapsed = NanosecondsOf([&] {
      if (!others_.empty()) meeting_.arrive_and_wait();
      LaunchMany(launch, empty_, stream_, kBatch);
      if (!others_.empty()) meeting_.arrive_and_wait();
    });
    Synchronize();
    return elapsed;
  }

 private:
  // Far below the depth of a stream's queue, so that a launch never waits for the GPU.
  static constexpr int kBatch = 250;

  CUfunction empty_ = Kernel("empty");
  CUstream stream_ = NewStream();
  LaunchFunction launch_ = nullptr;  // Null tells the other threads to end.
  std::barrier<> meeting_;
  std::vector<std::jthread> others_;
};

}  // namespace cupti_exporter::bench
