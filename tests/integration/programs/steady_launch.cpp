// Prints how many allocations, locks and system calls a thread makes in warmed-up launches.
// It warms up, waits for the end of its input, and warms up again before it counts.
// With an argument, it adds one of each itself, to show that they would be seen.
#include <cuda.h>
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace {

constexpr int kRounds = 20000;

thread_local bool watched = false;
std::atomic<int> allocations = 0;
std::atomic<int> locks = 0;
std::atomic<int> system_calls = 0;
std::atomic<bool> finished = false;

void Check(bool succeeded, const char* what) {
  if (succeeded) return;
  std::fprintf(stderr, "%s failed\n", what);
  std::_Exit(1);
}

// Reading the clock is allowed: it is a system call only on machines without a usable vDSO.
void TrapSystemCallsOfThisThread() {
  std::signal(SIGSYS, [](int) { ++system_calls; });
  std::array<sock_filter, 6> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pause, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  Check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
        "seccomp");
}

void MakeOneOfEach() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  void* volatile memory = std::malloc(1);
  std::free(memory);
  syscall(SYS_getppid);
}

[[noreturn]] void Launch(bool misbehave) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  std::array<CUfunction, 2> kernels{};
  Check(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context) &&
            !cuStreamCreate(&stream, 0) && !cuModuleLoadData(&module, "") &&
            !cuModuleGetFunction(&kernels[0], module, "first") &&
            !cuModuleGetFunction(&kernels[1], module, "second"),
        "set-up");
  const CUlaunchConfig config = {2, 1, 1, 32, 1, 1, 0, stream, nullptr, 0};
  const auto launch_rounds = [&] {
    for (int round = 0; round < kRounds; ++round) {
      CUdevice device = 0;
      Check(!cuCtxGetDevice(&device) &&
                !cuLaunchKernel(kernels[0], 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr) &&
                !cuLaunchKernelEx(&config, kernels[1], nullptr, nullptr),
            "a launch");
    }
  };

  launch_rounds();
  Check(!cuCtxSynchronize(), "a wait");
  std::getchar();
  launch_rounds();
  TrapSystemCallsOfThisThread();
  watched = true;
  launch_rounds();
  if (misbehave) MakeOneOfEach();
  finished = true;
  // A filter cannot be lifted, and ending a thread takes system calls.
  for (;;) pause();
}

}  // namespace

// The executable's definitions come first for every library, the shim included.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" void* __libc_calloc(std::size_t count, std::size_t bytes);
extern "C" void* __libc_realloc(void* memory, std::size_t bytes);
extern "C" void* __libc_memalign(std::size_t alignment, std::size_t bytes);
// NOLINTEND(bugprone-reserved-identifier)

extern "C" void* malloc(std::size_t bytes) noexcept {
  allocations += watched;
  return __libc_malloc(bytes);
}

extern "C" void* calloc(std::size_t count, std::size_t bytes) noexcept {
  allocations += watched;
  return __libc_calloc(count, bytes);
}

extern "C" void* realloc(void* memory, std::size_t bytes) noexcept {
  allocations += watched;
  return __libc_realloc(memory, bytes);
}

extern "C" void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  allocations += watched;
  return __libc_memalign(alignment, bytes);
}

#define COUNT_LOCK(function, Lock)                                                 \
  extern "C" int function(std::add_pointer_t<Lock> lock) noexcept {                \
    static std::atomic<int (*)(std::add_pointer_t<Lock>)> real = nullptr;          \
    if (real == nullptr)                                                           \
      real = reinterpret_cast<decltype(real.load())>(dlsym(RTLD_NEXT, #function)); \
    locks += watched;                                                              \
    return real.load()(lock);                                                      \
  }
COUNT_LOCK(pthread_mutex_lock, pthread_mutex_t)
COUNT_LOCK(pthread_mutex_trylock, pthread_mutex_t)
COUNT_LOCK(pthread_rwlock_rdlock, pthread_rwlock_t)
COUNT_LOCK(pthread_rwlock_wrlock, pthread_rwlock_t)

int main(int argc, char** /*argv*/) {
  std::thread(Launch, argc > 1).detach();
  while (!finished) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::printf("launches=%d allocations=%d locks=%d system_calls=%d\n", 6 * kRounds,
              allocations.load(), locks.load(), system_calls.load());
}
