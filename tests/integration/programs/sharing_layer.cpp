// A preload that shares a GPU out: it counts launches and refuses large allocations. With
// LAYER_INTERPOSES_DLSYM it also hands its hooks to whoever looks them up.
//
// LAYER_FINDS says how it finds the driver's functions:
//   next    dlsym(RTLD_NEXT)
//   handle  dlsym on the driver's handle
//   libc    the same with libc's own dlsym, past any other preload
#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

namespace {

using Dlsym = void* (*)(void*, const char*);

std::atomic<int> layer_launches = 0;

bool Finds(std::string_view way) { return std::getenv("LAYER_FINDS") == way; }

Dlsym OnwardDlsym() {
  void* of_libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (of_libc == nullptr) of_libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
  if (Finds("libc")) return reinterpret_cast<Dlsym>(of_libc);
#ifdef LAYER_INTERPOSES_DLSYM
  return reinterpret_cast<Dlsym>(reinterpret_cast<Dlsym>(of_libc)(RTLD_NEXT, "dlsym"));
#else
  return dlsym;
#endif
}

template <typename Function>
Function* Beneath(Function* /*like*/, const char* symbol) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | (Finds("next") ? RTLD_GLOBAL : RTLD_LOCAL));
  void* volatile found =
      OnwardDlsym()(Finds("next") ? RTLD_NEXT : driver, symbol);  // No tail call.
  return reinterpret_cast<Function*>(found);
}

void* OwnHook(std::string_view name) {
  if (name == "cuLaunchKernel") return reinterpret_cast<void*>(cuLaunchKernel);
  if (name == "cuMemAlloc_v2") return reinterpret_cast<void*>(cuMemAlloc_v2);
  if (name == "cuGetProcAddress_v2") return reinterpret_cast<void*>(cuGetProcAddress_v2);
  return nullptr;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int LayerLaunches() { return layer_launches; }

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  static auto* const real = Beneath(cuLaunchKernel, "cuLaunchKernel");
  ++layer_launches;
  return real(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream,
              parameters, extra);
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  constexpr std::size_t kQuota = 1 << 20;
  static auto* const real = Beneath(cuMemAlloc_v2, "cuMemAlloc_v2");
  return bytes > kQuota ? CUDA_ERROR_OUT_OF_MEMORY : real(address, bytes);
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  static auto* const real = Beneath(cuGetProcAddress_v2, "cuGetProcAddress_v2");
  const CUresult result = real(name, function, version, flags, status);
  const std::string_view asked = name;
  void* hook = OwnHook(asked == "cuMemAlloc"         ? "cuMemAlloc_v2"
                       : asked == "cuGetProcAddress" ? "cuGetProcAddress_v2"
                                                     : asked);
  if (result == CUDA_SUCCESS && hook != nullptr) *function = hook;
  return result;
}

#ifdef LAYER_INTERPOSES_DLSYM
void* dlsym(void* handle, const char* symbol) {
  void* volatile found = handle != RTLD_NEXT ? OwnHook(symbol) : nullptr;
  if (found == nullptr) found = OnwardDlsym()(handle, symbol);
  return found;
}
#endif

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
