#include "bench/native/paired_calls.h"

#include "bench/native/gpu.h"
#include "bench/native/launch_loop.h"

namespace cupti_exporter::bench {
namespace {

// The shim interposes dlsym, so this asks the C library's own, found by version.
void* RawSymbol(const std::string& name) {
  void* library = dlopen("libdl.so.2", RTLD_NOW);
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    const auto own_dlsym = reinterpret_cast<decltype(&dlsym)>(dlvsym(library, "dlsym", version));
    void* symbol = own_dlsym != nullptr ? own_dlsym(DriverLibrary(), name.c_str()) : nullptr;
    Dl_info home;
    if (symbol != nullptr && dladdr(symbol, &home) != 0 &&
        std::string_view(home.dli_fname).find("libcuda") != std::string_view::npos) {
      return symbol;
    }
  }
  throw std::runtime_error("cannot find the driver's own " + name);
}

// One copy of this loop serves both entry points, so that its alignment favours neither.
template <typename... Arguments>
[[gnu::noinline]] double NanosecondsPerCall(void* entry, Arguments... arguments) {
  constexpr int kCalls = 2000;
  const auto function = reinterpret_cast<CUresult (*)(Arguments...)>(entry);
  ThrowUnlessSuccess(function(arguments...), "the paired call");
  return NanosecondsOf([&] {
           for (int i = 0; i < kCalls; ++i) function(arguments...);
         }) /
         kCalls;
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
  throw std::invalid_argument("cannot pair calls of " + function);
}

}  // namespace cupti_exporter::bench
