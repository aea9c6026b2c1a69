// Stream capture and graphs. Each kernel counts its own runs, which confirms the arithmetic.
#include <cuda_runtime.h>

#include "checkpoint.h"

__global__ void head(int* runs) { atomicAdd(runs, 1); }
__global__ void branch(int* runs) { atomicAdd(runs, 1); }
__global__ void replacement(int* runs) { atomicAdd(runs, 1); }
__global__ void inner(int* runs) { atomicAdd(runs, 1); }

namespace {

using Kernel = void (*)(int*);
constexpr int kBytes = 1 << 16;
Changes changes;
cudaStream_t stream, side;
char *device, *pinned;
int* runs;
int expected_runs = 0;

void Ran(const char* kernel, int times) {
  changes.Launched(kernel, times);
  expected_runs += times;
}

void Finish(const char* phase) {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  int counted = 0;
  CHECK(cudaMemcpy(&counted, runs, sizeof counted, cudaMemcpyDeviceToHost));
  CHECK(counted != expected_runs);
  changes.Copied("device_to_host", sizeof counted);
  changes.Checkpoint(phase);
}

void Replay(cudaGraphExec_t exec, int times) {
  for (int i = 0; i < times; ++i) CHECK(cudaGraphLaunch(exec, stream));
  changes.Add("graph_launches", times);
}

// An upload, a memset, `head` twice, a host function, and `forked` on a stream that joins the
// capture through an event.
cudaGraph_t Capture(Kernel forked, int upload_bytes) {
  cudaEvent_t fork, join;
  CHECK(cudaEventCreateWithFlags(&fork, cudaEventDisableTiming));
  CHECK(cudaEventCreateWithFlags(&join, cudaEventDisableTiming));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemcpyAsync(device, pinned, upload_bytes, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemsetAsync(device, 0, 128, stream));
  CHECK(cudaEventRecord(fork, stream));
  CHECK(cudaStreamWaitEvent(side, fork));
  forked<<<1, 1, 0, side>>>(runs);
  CHECK(cudaEventRecord(join, side));
  for (int i = 0; i < 2; ++i) head<<<1, 1, 0, stream>>>(runs);
  CHECK(cudaStreamWaitEvent(stream, join));
  CHECK(cudaLaunchHostFunc(
      stream, [](void*) {}, nullptr));
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void CaptureAndUpdate() {
  cudaGraph_t graph = Capture(branch, 1000);
  cudaGraphExec_t exec;
  CHECK(cudaGraphInstantiate(&exec, graph));
  CHECK(cudaGraphDestroy(graph));
  Finish("capture runs nothing");

  Replay(exec, 5);
  head<<<1, 1, 0, stream>>>(runs);  // The stream is an ordinary one again.
  Ran("head", 2 * 5 + 1);
  Ran("branch", 5);
  changes.Copied("host_to_device", 1000, 5);
  Finish("replay");

  // No checkpoint between these, so the launches before the update must keep the old contents.
  Replay(exec, 2);
  cudaGraphExecUpdateResultInfo outcome;
  CHECK(cudaGraphExecUpdate(exec, Capture(replacement, 3000), &outcome));
  Replay(exec, 3);
  CHECK(cudaGraphExecDestroy(exec));
  Ran("head", 2 * (2 + 3));
  Ran("branch", 2);
  Ran("replacement", 3);
  changes.Copied("host_to_device", 1000, 2);
  changes.Copied("host_to_device", 3000, 3);
  Finish("whole-graph update");
}

cudaKernelNodeParams NodeOf(Kernel kernel) {
  static void* arguments[] = {&runs};
  return {reinterpret_cast<void*>(kernel), dim3(1), dim3(1), 0, arguments, nullptr};
}

void BuildAndEdit() {
  cudaGraph_t child, parent;
  cudaGraphNode_t in_child, first, nested, download;
  CHECK(cudaGraphCreate(&child, 0));
  CHECK(cudaGraphCreate(&parent, 0));
  cudaKernelNodeParams node = NodeOf(inner);
  for (int i = 0; i < 3; ++i) CHECK(cudaGraphAddKernelNode(&in_child, child, nullptr, 0, &node));
  node = NodeOf(head);
  CHECK(cudaGraphAddKernelNode(&first, parent, nullptr, 0, &node));
  CHECK(cudaGraphAddChildGraphNode(&nested, parent, &first, 1, child));
  CHECK(cudaGraphAddMemcpyNode1D(&download, parent, &nested, 1, pinned, device, 700,
                                 cudaMemcpyDeviceToHost));
  cudaGraphExec_t exec;
  CHECK(cudaGraphInstantiate(&exec, parent));
  Replay(exec, 4);
  Ran("head", 4);
  Ran("inner", 3 * 4);
  changes.Copied("device_to_host", 700, 4);
  Finish("child graph");

  CHECK(cudaGraphNodeSetEnabled(exec, first, 0));
  CHECK(cudaGraphNodeSetEnabled(exec, download, 0));
  Replay(exec, 6);
  Ran("head", 0);
  Ran("inner", 3 * 6);
  Finish("disabled nodes");

  CHECK(cudaGraphNodeSetEnabled(exec, first, 1));
  CHECK(cudaGraphNodeSetEnabled(exec, download, 1));
  node = NodeOf(replacement);
  CHECK(cudaGraphExecKernelNodeSetParams(exec, first, &node));
  CHECK(cudaGraphExecMemcpyNodeSetParams1D(exec, download, pinned, device, 90,
                                           cudaMemcpyDeviceToHost));
  Replay(exec, 7);
  Ran("replacement", 7);
  Ran("inner", 3 * 7);
  changes.Copied("device_to_host", 90, 7);
  Finish("nodes enabled again, with new parameters");
}

}  // namespace

int main() {
  // Only a per-thread default stream can capture, so that build leaves `stream` null.
#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
  CHECK(cudaStreamCreate(&stream));
#endif
  CHECK(cudaStreamCreate(&side));
  CHECK(cudaMalloc(&device, kBytes));
  CHECK(cudaMalloc(&runs, sizeof *runs));
  CHECK(cudaMallocHost(&pinned, kBytes));
  CHECK(cudaMemset(runs, 0, sizeof *runs));
  changes.Add("contexts", 1);
  changes.Add("memory:device", kBytes + sizeof *runs);
  changes.Add("memory:pinned", kBytes);
  Finish("start");
  CaptureAndUpdate();
  BuildAndEdit();
  return exit_status;
}
