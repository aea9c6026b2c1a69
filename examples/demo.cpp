// A small CUDA workload that gives the exporter something to show.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "examples/demo_kernels.h"
#include "examples/driver_library.h"

namespace cupti_exporter {
namespace {

constexpr const char* kUsage =
    "Usage: cupti-exporter-demo [SECONDS | --probe]\n"
    "Runs kernels, copies and allocations on the first GPU, until interrupted or for SECONDS.\n"
    "With --probe it prints nothing, and exits with 0 if a GPU is usable and 1 if not.\n";
constexpr unsigned kValues = 1U << 22U;
constexpr std::size_t kBytes = kValues * sizeof(float);
constexpr unsigned kBlockSize = 256;

volatile std::sig_atomic_t interrupted = 0;

// What it holds lasts until the process ends.
class Workload {
 public:
  Workload() {
    CUmodule kernels = nullptr;
    CUDA_CALL(cuModuleLoadData, &kernels, kDemoKernels);
    CUDA_CALL(cuModuleGetFunction, &scale_, kernels, "scale_values");
    CUDA_CALL(cuModuleGetFunction, &iterate_, kernels, "iterate_logistic_map");
    CUDA_CALL(cuModuleGetFunction, &sum_, kernels, "sum_values");
    CUDA_CALL(cuMemAlloc, &input_, kBytes);
    CUDA_CALL(cuMemHostAlloc, &batch_, kBytes, 0);
    std::fill_n(static_cast<float*>(batch_), kValues, 0.5F);
  }

  void Step() {
    CUdeviceptr scratch = 0;
    CUDA_CALL(cuMemAlloc, &scratch, kBytes);
    CUDA_CALL(cuMemcpyHtoD, input_, batch_, kBytes);
    CUDA_CALL(cuMemcpyDtoD, scratch, input_, kBytes);
    for (int layer = 0; layer < 4; ++layer) {
      for (int i = 0; i < 8; ++i) Launch(scale_, scratch, kValues);
      Launch(iterate_, scratch, kValues);
    }
    Launch(sum_, scratch, kValues / 16);
    CUDA_CALL(cuStreamSynchronize, nullptr);
    float sum = 0;
    CUDA_CALL(cuMemcpyDtoH, &sum, scratch, sizeof sum);
    CUDA_CALL(cuMemFree, scratch);
  }

 private:
  static void Launch(CUfunction kernel, CUdeviceptr values, unsigned count) {
    void* argument = &values;
    CUDA_CALL(cuLaunchKernel, kernel, count / kBlockSize, 1, 1, kBlockSize, 1, 1, 0, nullptr,
              &argument, nullptr);
  }

  CUfunction scale_ = nullptr, iterate_ = nullptr, sum_ = nullptr;
  CUdeviceptr input_ = 0;
  void* batch_ = nullptr;
};

void Run(double seconds) {
  using Seconds = std::chrono::duration<double>;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  Workload workload;
  const auto start = std::chrono::steady_clock::now();
  for (double elapsed = 0; interrupted == 0 && elapsed < seconds;) {
    workload.Step();
    // The pause swells and shrinks once a minute, so that graphs have a shape.
    std::this_thread::sleep_for(Seconds(0.012 + 0.01 * std::sin(elapsed / 10)));
    elapsed = Seconds(std::chrono::steady_clock::now() - start).count();
  }
}

}  // namespace
}  // namespace cupti_exporter

int main(int argc, char** argv) {
  const std::string_view argument = argc > 1 ? argv[1] : "inf";
  if (argument == "--help") {
    std::fputs(cupti_exporter::kUsage, stdout);
    return 0;
  }
  const bool probe = argument == "--probe";
  char* end = nullptr;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole C string.
  const double seconds = std::strtod(argument.data(), &end);
  if (argc > 2 || !(probe || (*end == '\0' && seconds > 0))) {
    std::fputs(cupti_exporter::kUsage, stderr);
    return 2;
  }
  const char* trouble = "needs an NVIDIA GPU";
  try {
    cupti_exporter::UseFirstGpu();
    trouble = "stopped";
    if (!probe) cupti_exporter::Run(seconds);
    return 0;
  } catch (const std::exception& error) {
    if (!probe) std::fprintf(stderr, "cupti-exporter-demo %s: %s\n", trouble, error.what());
    return 1;
  }
}
