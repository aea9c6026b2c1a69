// Meets the fault that its argument names, prints the error, and dies at once. With `hung` it exits
// normally while a kernel runs on.
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void fails(int value) { assert(value == 0); }
__global__ void writes(int* address) { *address = 1; }
__global__ void hangs() {
  for (int i = 0; i < 20000; ++i) __nanosleep(1000000);
}

int main(int, char** argv) {
  const std::string fault = argv[1];
  int* memory = nullptr;
  cudaError_t error = cudaMalloc(&memory, sizeof(int));
  if (fault == "hung") {
    hangs<<<1, 1>>>();
    usleep(300000);
    return 0;
  }
  if (fault == "assert") fails<<<1, 1>>>(1);
  if (fault == "address") writes<<<1, 1>>>(nullptr);
  if (fault == "memory") {
    // The first launch comes with the GPU full, so that the shim finds no room either.
    cudaFuncAttributes loaded{};
    cudaFuncGetAttributes(&loaded, writes);
    for (size_t bytes = size_t{1} << 32; bytes >= 1 << 20; bytes /= 2) {
      for (void* more = nullptr; (error = cudaMalloc(&more, bytes)) == cudaSuccess;) {
      }
    }
    writes<<<1, 1>>>(memory);
  }
  const cudaError_t waited = cudaDeviceSynchronize();
  std::printf("%s %s\n", cudaGetErrorName(error), cudaGetErrorName(waited));
  std::fflush(stdout);
  _exit(3);
}
