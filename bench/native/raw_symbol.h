#pragma once

#include <string>
#include <string_view>

#include "examples/driver_library.h"

namespace cupti_exporter::bench {

// The driver's own entry point. The shim interposes dlsym, so this asks the C library's, found by
// version.
inline void* RawSymbol(const std::string& name) {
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

}  // namespace cupti_exporter::bench
