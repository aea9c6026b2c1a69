// Uses CUDA, or with an argument CUPTI, only where it is present. Neither is linked, so only the
// shim can define these.
#include <cstdio>

extern "C" [[gnu::weak]] int cuInit(unsigned flags);
extern "C" [[gnu::weak]] int cuptiActivityEnable(int kind);

int main(int count, char** /*arguments*/) {
  if (count > 1) {
    std::puts(cuptiActivityEnable != nullptr && cuptiActivityEnable(1) == 0 ? "CUPTI" : "no CUPTI");
  } else {
    std::puts(cuInit != nullptr && cuInit(0) == 0 ? "CUDA" : "no CUDA");
  }
}
