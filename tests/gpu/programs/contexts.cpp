// Primary, created and green contexts: made on threads that then end, destroyed, and made again.
#include <cuda.h>

#include <thread>

#include "checkpoint.h"
#include "empty_kernels.h"

namespace {

Changes changes;

void Expect(const char* kernel, int launches, int new_contexts, long long new_bytes) {
  changes.Launched(kernel, launches);
  changes.Add("context_launches", launches);
  changes.Add("contexts", new_contexts);
  changes.Add("memory:device", new_bytes);
}

void Work(const char* kernel, int launches, size_t bytes) {
  CUdeviceptr memory;
  CHECK(cuMemAlloc(&memory, bytes));
  LaunchAndWait(LoadKernel(kernel), launches);
}

void UsePrimary(int launches, size_t bytes) {
  CUcontext primary;
  CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK(cuCtxSetCurrent(primary));
  Work("in_primary", launches, bytes);
  Expect("in_primary", launches, 1, bytes);
}

CUcontext UseCreated(int launches, size_t bytes) {
  CUcontext created = nullptr;
  std::thread([&] {
    CHECK(cuCtxCreate(&created, nullptr, 0, 0));
    Work("in_created", launches, bytes);
  }).join();
  Expect("in_created", launches, 1, bytes);
  return created;
}

CUgreenCtx UseGreen(int launches) {
  CUgreenCtx green = nullptr;
  std::thread([&] {
    CUdevResource all = {}, part = {};
    unsigned groups = 1;
    CUdevResourceDesc description;
    CUcontext context;
    CUstream stream;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 8));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuCtxFromGreenCtx(&context, green));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    LaunchAndWait(LoadKernel("in_green"), launches, stream);
    CHECK(cuStreamDestroy(stream));
    CHECK(cuCtxSetCurrent(nullptr));
  }).join();
  Expect("in_green", launches, 1, 0);
  return green;
}

}  // namespace

int main() {
  CHECK(cuInit(0));
  UsePrimary(3, 1000);
  CUcontext again;
  CHECK(cuDevicePrimaryCtxRetain(&again, 0));
  CHECK(cuDevicePrimaryCtxRelease(0));
  changes.Checkpoint("primary, retained twice and released once");

  CUcontext created = UseCreated(20, 20000);
  changes.Checkpoint("created on another thread");

  CHECK(cuCtxPushCurrent(created));
  Work("in_created", 5, 300);
  CHECK(cuCtxPopCurrent(&again));
  Work("in_primary", 6, 50);
  CHECK(cuCtxDestroy(created));
  Expect("in_created", 5, -1, -20000);
  Expect("in_primary", 6, 0, 50);
  changes.Checkpoint("pushed, popped and destroyed");

  UseCreated(11, 4000);  // The driver is likely to hand out the same addresses again.
  changes.Checkpoint("created again");

  CUgreenCtx green = UseGreen(13);
  changes.Checkpoint("green on another thread");

  CHECK(cuCtxSetCurrent(nullptr));
  CHECK(cuDevicePrimaryCtxRelease(0));
  changes.Checkpoint("the green context keeps the primary alive");

  CHECK(cuGreenCtxDestroy(green));
  changes.Add("contexts", -2);
  changes.Add("memory:device", -(1000 + 50));
  changes.Checkpoint("the primary ends with the green context");

  UsePrimary(2, 77);
  changes.Checkpoint("primary again");
  return exit_status;
}
