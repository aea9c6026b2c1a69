#pragma once

#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>

namespace cupti_exporter {

// The copy of CUPTI that we have attached to the driver, by tracing or by PM sampling. The driver
// takes one copy at a time, and refuses a guest that brings another. Any thread may call it.
class AttachedCopy {
 public:
  // Before the call that attaches it, with a dlopen handle.
  void Attach(void* library);

  bool Holds(const void* function) const;

  // Before a guest's call of `function`, and after our tracing has ended. If that is of another
  // copy, it ends PM sampling and detaches ours, as far as that is safe.
  void MakeWayFor(const void* function) noexcept;

  // Null if it has no such function.
  template <typename Function>
  Function* Find(const char* symbol) const {
    return library_ != nullptr ? reinterpret_cast<Function*>(dlsym(library_, symbol)) : nullptr;
  }

 private:
  std::atomic<void*> library_ = nullptr;
  std::atomic<pid_t> owner_ = 0;
  std::atomic<bool> kept_ = false;  // A guest uses it too, or detaching it is not safe.
};

// It needs no constructor, and is never destroyed.
extern AttachedCopy attached_copy;

}  // namespace cupti_exporter
