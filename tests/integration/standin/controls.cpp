#include "tests/integration/standin/controls.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

namespace standin {

std::string Part::uuid() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = instance == 0 ? "GPU" : "MIG";
  for (const int bytes : {4, 2, 2, 2, 6}) {
    text += '-';
    for (int i = 0; i < bytes; ++i) text += {kDigits[uuid_byte() / 16], kDigits[uuid_byte() % 16]};
  }
  return text;
}

std::string Part::name() const {
  const std::string model = ControlText(gpu, "name");
  return (model.empty() ? "Stand-in GPU" : model) + (instance != 0 ? " MIG 1g.10gb" : "");
}

std::string ControlPath(int gpu, std::string_view name) {
  const char* folder = std::getenv("STANDIN_MACHINE");
  if (folder == nullptr) return "";
  return std::string(folder) + '/' + std::to_string(gpu) + '.' + std::string(name);
}

// Marks and unset controls take no descriptor, since tests watch which numbers the job gets. Even
// an open that fails holds one for a moment.
std::string ControlText(int gpu, std::string_view name) {
  std::string text;
  const std::string path = ControlPath(gpu, name);
  const int file = access(path.c_str(), F_OK) == 0 ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(file, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), size);
  }
  close(file);
  return text;
}

double Control(int gpu, std::string_view name, double otherwise) {
  const std::string text = ControlText(gpu, name);
  return text.empty() ? otherwise : std::strtod(text.c_str(), nullptr);
}

void Mark(int gpu, std::string_view name) {
  mknod(ControlPath(gpu, name).c_str(), S_IFREG | 0666, 0);
}

void WaitWhile(int gpu, std::string_view name) {
  while (Control(gpu, name) != 0) {
    Mark(gpu, "stalled");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void StartLibraryThread(const char* name) {
  static std::atomic<bool> started = false;
  if (started.exchange(true)) return;
  std::thread thread([] {
    for (;;) pause();
  });
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
}

Usage UsageOf(Part part) {
  const double share = 1.0 / (part.instance == 0 ? part.gpu + 1 : 4 * part.instance);
  constexpr double kMebibyte = 1 << 20;
  return {.sm_active = Control(part.gpu, "sm_active", 80 * share),
          .sm_occupancy = Control(part.gpu, "sm_occupancy", 40 * share),
          .tensor_active = Control(part.gpu, "tensor_active", 60 * share),
          .dram_active = Control(part.gpu, "dram_active", 20 * share),
          .receive = 2000 * kMebibyte * share,
          .transmit = 500 * kMebibyte * share,
          .sm_cycles = 132 * Control(part.gpu, "true_megahertz", 1400) * 1e6};
}

}  // namespace standin
