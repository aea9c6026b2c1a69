#include "bench/native/paired_calls.h"

#include "bench/native/gpu.h"
#include "bench/native/launch_loop.h"
#include "bench/native/raw_symbol.h"

namespace cupti_exporter::bench {
namespace {

// One copy of this loop serves both entry points, so that its alignment favours neither.
template <int kCalls = 2000, typename... Arguments>
[[gnu::noinline]] double NanosecondsPerCall(void* entry, Arguments... arguments) {
  const auto function = reinterpret_cast<CUresult (*)(Arguments...)>(entry);
  ThrowUnlessSuccess(function(arguments...), "the paired call");
  return NanosecondsOf([&] {
           for (int i = 0; i < kCalls; ++i) function(arguments...);
         }) /
         kCalls;
}

// Less the pauses, in which the GPU keeps up. The driver's speed wanders, so the batches are short.
double NanosecondsPerSpacedLaunch(void* entry, CUfunction kernel, CUstream stream) {
  constexpr int kLaunches = 16;
  const double all = NanosecondsOf(
      [&] { LaunchSpaced(reinterpret_cast<LaunchFunction>(entry), kernel, stream, kLaunches); });
  return all / kLaunches - kFrameworkPause * 1e9;
}

template <typename Batch>
PairedCalls Alternate(const std::string& function, double seconds, int core, const Batch& batch) {
  void* hooked = DriverSymbol(function.c_str());
  void* raw = RawSymbol(function);
  PairedCalls pairs;
  pairs.intercepted = hooked != raw;
  const Pinning pinning(core);
  // Each goes first in every other pair. With a call site each, the two differed by 1% even when
  // they were the same function.
  const Clock::time_point end = After(seconds);
  for (unsigned turn = 0; turn % 4 != 0 || Clock::now() < end; ++turn) {
    const bool through_hook = turn % 4 == 0 || turn % 4 == 3;
    const double nanoseconds = batch(through_hook ? hooked : raw);
    (through_hook ? pairs.hooked_ns : pairs.raw_ns).push_back(nanoseconds);
  }
  return pairs;
}

}  // namespace

PairedCalls PairCalls(const std::string& function, int threads, double seconds,
                      const std::vector<int>& cores) {
  int answer = 0;
  unsigned flags = 0;
  if (function == "cuCtxGetDevice") {
    return Alternate(function, seconds, cores[0],
                     [&](void* entry) { return NanosecondsPerCall(entry, &answer); });
  }
  if (function == "cuDevicePrimaryCtxGetState") {
    return Alternate(function, seconds, cores[0], [&](void* entry) {
      return NanosecondsPerCall(entry, CUdevice{0}, &flags, &answer);
    });
  }
  if (function == "cuLaunchKernel" && threads > 0) {
    LaunchLoop loop(threads, cores);
    return Alternate(function, seconds, cores[0], [&](void* entry) {
      return loop.Batch(reinterpret_cast<LaunchFunction>(entry)) / loop.launches_per_batch();
    });
  }
  if (function == "spaced_launches") {
    return Alternate("cuLaunchKernel", seconds, cores[0],
                     [empty = Kernel("empty"), stream = NewStream()](void* entry) {
                       return NanosecondsPerSpacedLaunch(entry, empty, stream);
                     });
  }
  if (function == "cuMemcpyHtoDAsync") {
    constexpr std::size_t kBytes = 1024;
    void* pinned = nullptr;
    CUdeviceptr on_gpu = 0;
    CUDA_CALL(cuMemAllocHost, &pinned, kBytes);
    CUDA_CALL(cuMemAlloc, &on_gpu, kBytes);
    return Alternate(function + "_v2", seconds, cores[0], [&, stream = NewStream()](void* entry) {
      const double each = NanosecondsPerCall<100>(entry, on_gpu, pinned, kBytes, stream);
      Synchronize();
      return each;
    });
  }
  throw std::invalid_argument("cannot pair calls of " + function);
}

}  // namespace cupti_exporter::bench
