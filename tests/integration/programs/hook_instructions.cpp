// Steps through warmed-up calls with the processor's trap flag. For each kind it prints how many
// instructions ran in the shim, and how often the shim was left, which a plain hook does twice. The
// argument is the number of GPUs to open.
#include <cuda.h>
#include <link.h>
#include <ucontext.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

namespace {

// The shim times the first 1,024 calls of a function, and later ones now and then.
constexpr int kWarmUpCalls = 2000;
constexpr int kTries = 6;
constexpr greg_t kTrapFlag = 0x100;

// Shared with the signal handler.
struct Tally {
  greg_t shim_begin, shim_end;
  bool stepping, was_in_shim;
  int instructions, exits;
};
volatile Tally tally;

void Check(bool succeeded) {
  if (succeeded) return;
  std::fputs("a call failed\n", stderr);
  std::_Exit(1);
}

int NoteIfShim(dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
  if (!std::string_view(library->dlpi_name).ends_with("/core.so")) return 0;
  for (int at = 0; at < library->dlpi_phnum; ++at) {
    const auto& segment = library->dlpi_phdr[at];
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    tally.shim_begin =
        static_cast<greg_t>(library->dlpi_addr) + static_cast<greg_t>(segment.p_vaddr);
    tally.shim_end = tally.shim_begin + static_cast<greg_t>(segment.p_memsz);
  }
  return 1;
}

void Step(int /*signal*/, siginfo_t* /*trap*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const bool in_shim =
      registers[REG_RIP] >= tally.shim_begin && registers[REG_RIP] < tally.shim_end;
  if (in_shim) tally.instructions = tally.instructions + 1;
  if (tally.was_in_shim && !in_shim) tally.exits = tally.exits + 1;
  tally.was_in_shim = in_shim;
  registers[REG_EFL] = (registers[REG_EFL] & ~kTrapFlag) | (tally.stepping ? kTrapFlag : 0);
}

template <typename Call>
void Measure(const char* name, Call call) {
  std::pair fewest(INT_MAX, INT_MAX);
  for (int attempt = 0; attempt < kTries; ++attempt) {
    for (int number = 0; number < kWarmUpCalls; ++number) Check(call() == CUDA_SUCCESS);
    tally.instructions = 0;
    tally.exits = 0;
    tally.stepping = true;
    asm volatile("int3" ::: "memory");
    const CUresult result = call();
    tally.stepping = false;
    Check(result == CUDA_SUCCESS);
    fewest = std::min(fewest, {+tally.instructions, +tally.exits});
  }
  std::printf("%s=%d %s_exits=%d\n", name, fewest.first, name, fewest.second);
}

}  // namespace

int main(int argc, char** argv) {
  Check(argc == 2 && !cuInit(0));
  for (int gpu = std::stoi(argv[1]) - 1; gpu >= 0; --gpu) {
    CUcontext context = nullptr;
    Check(!cuDevicePrimaryCtxRetain(&context, gpu) && !cuCtxSetCurrent(context));
  }
  constexpr std::size_t kBlock = 2 << 20;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUdeviceptr memory = 0;
  Check(!cuModuleLoadData(&module, "") && !cuModuleGetFunction(&kernel, module, "step") &&
        !cuMemAlloc(&memory, kBlock));
  void* pinned = nullptr;
  Check(!cuMemAllocHost(&pinned, 8));
  // As PyTorch's expandable segments are made.
  CUmemAllocationProp properties{};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle physical = 0;
  CUdeviceptr mapped = 0;
  Check(!cuMemAddressReserve(&mapped, kBlock, 0, 0, 0) &&
        !cuMemCreate(&physical, kBlock, &properties, 0) &&
        !cuMemMap(mapped, kBlock, 0, physical, 0));

  CUstream stream = nullptr;
  CUgraph child = nullptr;
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec exec = nullptr;
  Check(!cuStreamCreate(&stream, 0) &&
        !cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) &&
        !cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr) &&
        !cuStreamEndCapture(stream, &child) && !cuGraphCreate(&graph, 0) &&
        !cuGraphAddChildGraphNode(&node, graph, nullptr, 0, child) &&
        !cuGraphInstantiateWithFlags(&exec, graph, 0));

  dl_iterate_phdr(NoteIfShim, nullptr);
  struct sigaction action {};
  action.sa_sigaction = Step;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
#ifdef __OPTIMIZE__
  std::puts("optimised=1");
#endif

  CUdevice device = 0;
  const CUlaunchConfig config = {2, 1, 1, 32, 1, 1, 0, nullptr, nullptr, 0};
  Measure("getter", [&] { return cuCtxGetDevice(&device); });
  Measure("kernel",
          [&] { return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr); });
  Measure("kernel_ex", [&] { return cuLaunchKernelEx(&config, kernel, nullptr, nullptr); });
  Measure("memset", [&] { return cuMemsetD8Async(memory, 0, 256, nullptr); });
  Measure("copy", [&] { return cuMemcpyDtoDAsync(memory + 256, memory, 256, nullptr); });
  Measure("value", [&] { return cuMemcpyDtoHAsync(pinned, memory, 4, nullptr); });
  Measure("child", [&] { return cuGraphExecChildGraphNodeSetParams(exec, node, child); });
  Measure("mapped_copy", [&] { return cuMemcpyAsync(mapped, memory, 256, nullptr); });
}
