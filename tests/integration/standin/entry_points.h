// Every function of the stand-in driver, as cuGetProcAddress knows it.
#pragma once

#include <span>
#include <string_view>

namespace standin {

struct EntryPoint {
  std::string_view name;  // What cuGetProcAddress is asked for.
  int version;            // The first CUDA version with this ABI.
  bool per_thread;        // Stream 0 means the thread's own default stream.
  std::string_view symbol;
  void (*address)();
};

// Rows of one name are in order of version. Inside the driver, which is linked with -Bsymbolic,
// the addresses are its own; in any other library they are what the dynamic linker bound.
std::span<const EntryPoint> EntryPoints();

}  // namespace standin
