#include "bench/native/loads.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>

#include "bench/native/gpu.h"
#include "bench/native/launch_loop.h"
#include "bench/native/raw_symbol.h"

namespace cupti_exporter::bench {
namespace {

Load Launches(int threads, const std::vector<int>& cores) {
  auto loop = std::make_shared<LaunchLoop>(threads, cores);
  return {[loop] { return loop->Batch(JobsLaunch()); }, loop->launches_per_batch()};
}

Load ManyBlocks() {
  constexpr int kLaunches = 100;
  constexpr unsigned kBlocks = 65536, kThreads = 128;
  CUdeviceptr words = 0;
  CUDA_CALL(cuMemAlloc, &words, sizeof(std::uint32_t) * kBlocks * kThreads);
  auto step = [words, store = Kernel("store"), stream = NewStream()]() mutable {
    void* argument = &words;
    for (int i = 0; i < kLaunches; ++i) {
      CUDA_CALL(cuLaunchKernel, store, kBlocks, 1, 1, kThreads, 1, 1, 0, stream, &argument,
                nullptr);
    }
    Synchronize();
  };
  return {[step]() mutable { return NanosecondsOf(std::ref(step)); }, kLaunches};
}

Load Graph() {
  constexpr int kNodes = 1000, kReplays = 10;
  CUstream stream = NewStream();
  CUfunction empty = Kernel("empty");
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  CUDA_CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  LaunchMany(JobsLaunch(), empty, stream, kNodes);
  CUDA_CALL(cuStreamEndCapture, stream, &graph);
  CUDA_CALL(cuGraphInstantiateWithFlags, &exec, graph, 0);
  auto step = [exec, stream] {
    for (int i = 0; i < kReplays; ++i) CUDA_CALL(cuGraphLaunch, exec, stream);
    Synchronize();
  };
  return {[step] { return NanosecondsOf(step); }, kNodes * kReplays};
}

std::uint64_t& MapCounter(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  void* mapped = mmap(nullptr, sizeof(std::uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) throw std::system_error(errno, std::generic_category(), path);
  close(file);
  return *static_cast<std::uint64_t*>(mapped);
}

// An empty kernel keeps hardly a sample while four processes take turns on the GPU. Each rank
// therefore runs it alone first, and has GPU times from the start. The ranks of all variants lock
// the same folder, since they are set up at once.
void RunAlone(const std::string& folder, CUfunction kernel, CUstream stream, int launches) {
  const int file = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (flock(file, LOCK_EX) != 0) throw std::system_error(errno, std::generic_category(), folder);
  LaunchSpaced(JobsLaunch(), kernel, stream, launches);
  Synchronize();
  close(file);
}

// One rank of a launch-bound job that meets the others after each step. The barrier file holds
// the number of arrivals so far.
Load Rank(const std::string& barrier_file, unsigned ranks) {
  constexpr int kLaunches = 200;
  CUfunction empty = Kernel("empty");
  CUstream stream = NewStream();
  RunAlone(std::filesystem::absolute(barrier_file).parent_path(), empty, stream, kLaunches);
  auto step = [arrivals = std::atomic_ref(MapCounter(barrier_file)), ranks, empty, stream](
                  void* launch, void* wait) {
    LaunchSpaced(reinterpret_cast<LaunchFunction>(launch), empty, stream, kLaunches);
    ThrowUnlessSuccess(reinterpret_cast<CUresult (*)()>(wait)(), "cuCtxSynchronize");
    const std::uint64_t everyone = (arrivals.fetch_add(1) / ranks + 1) * ranks;
    while (arrivals.load() < everyone) std::this_thread::yield();
  };
  const auto through = [&](auto find) {
    return [step, launch = find("cuLaunchKernel"), wait = find("cuCtxSynchronize")] {
      return NanosecondsOf([&] { step(launch, wait); });
    };
  };
  return {through(DriverSymbol), kLaunches, through(RawSymbol)};
}

}  // namespace

Load MakeLoad(std::istream& description, const std::vector<int>& cores) {
  std::string name, path;
  int count = 0;
  description >> name;
  if (name == "many_blocks") return ManyBlocks();
  if (name == "graph") return Graph();
  if (name == "launch_loop" && description >> count && count > 0) return Launches(count, cores);
  if (name == "ranks" && description >> path >> count && count > 0) return Rank(path, count);
  throw std::invalid_argument("unknown or incomplete load: " + name);
}

}  // namespace cupti_exporter::bench
