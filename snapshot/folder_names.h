// Looking into a folder that others may write to. Nothing here follows a link.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "snapshot/clock.h"

namespace cupti_exporter {

// Calls `visit` with each name until it returns false.
template <typename Visit>
void ForEachName(int folder, Visit visit) {
  const int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (copy < 0) return;
  DIR* stream = fdopendir(copy);
  if (stream == nullptr) {
    close(copy);
    return;
  }
  const std::unique_ptr<DIR, int (*)(DIR*)> owner(stream, closedir);
  for (const dirent* entry = readdir(stream); entry != nullptr; entry = readdir(stream)) {
    if (!visit(std::string_view(entry->d_name))) break;
  }
}

inline std::optional<struct stat> StatusOf(int folder, std::string_view name) {
  struct stat status {};
  if (fstatat(folder, std::string(name).c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
  return status;
}

// An owner can set any time, and nanoseconds since 1970 overflow in 2262.
inline Nanos FileTime(const timespec& time) {
  return std::clamp<Nanos>(time.tv_sec, 0, Nanos{1} << 32) * kSecond + time.tv_nsec;
}

}  // namespace cupti_exporter
