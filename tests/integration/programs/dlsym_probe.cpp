// Prints what dlsym and dlerror answer, which must not depend on whether the shim is loaded.
#include <dlfcn.h>

#include <cstdio>

extern "C" const char* NextLayerName();

namespace {

void Report(const char* question, void* handle, const char* name) {
  const bool found = dlsym(handle, name) != nullptr;
  const bool error = dlerror() != nullptr;
  const bool error_again = dlerror() != nullptr;
  std::printf("%s %s: %s%s%s\n", question, name, found ? "found" : "missing",
              error ? ", error" : "", error_again ? ", twice" : "");
}

}  // namespace

int main() {
  std::printf("after the first layer: %s\n", NextLayerName());
  Report("default", RTLD_DEFAULT, "puts");
  Report("default", RTLD_DEFAULT, "no_such_function");
  Report("next", RTLD_NEXT, "LayerName");
  Report("no driver, default", RTLD_DEFAULT, "cuInit");
  Report("no driver, next", RTLD_NEXT, "cuLaunchKernel");
  Report("no driver, program", dlopen(nullptr, RTLD_NOW), "cuInit");
  Report("libc", dlopen("libc.so.6", RTLD_NOW), "cuInit");

  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return 1;
  Report("driver", driver, "cuInit");
  Report("driver", driver, "cuFunctionOfTheFuture");
  Report("driver", driver, "cuNoSuchFunction");
  Report("driver", driver, "cuCtxGetLimit");  // A real driver has it, but this one does not.
  const void* first = dlsym(driver, "cuInit");
  std::printf("same address twice: %d\n", dlsym(driver, "cuInit") == first);

  dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
  Report("global driver, default", RTLD_DEFAULT, "cuInit");
  Report("global driver, next", RTLD_NEXT, "cuLaunchKernel");
}
