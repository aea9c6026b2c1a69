// Uses CUDA only where it is present. No driver is linked, so only the shim can define cuInit.
#include <cstdio>

extern "C" [[gnu::weak]] int cuInit(unsigned flags);

int main() { std::puts(cuInit != nullptr && cuInit(0) == 0 ? "CUDA" : "no CUDA"); }
