// Built twice, as two libraries that define the same function, one in front of the other.
#include <dlfcn.h>

extern "C" const char* LayerName() { return LAYER_NAME; }

// RTLD_NEXT is relative to the caller, which an interposed dlsym can easily make itself.
extern "C" const char* NextLayerName() {
  auto* next = reinterpret_cast<const char* (*)()>(dlsym(RTLD_NEXT, "LayerName"));
  return next != nullptr ? next() : "none";
}
