#include "exporter/processes/folder_listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "snapshot/label.h"
#include "snapshot/layout.h"

namespace cupti_exporter {
namespace {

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

std::optional<struct stat> Status(int folder, std::string_view name) {
  struct stat status {};
  if (fstatat(folder, std::string(name).c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
  return status;
}

Time Modified(const struct stat& status) {
  // An owner can set any time, and nanoseconds since 1970 overflow in 2262.
  const time_t seconds = std::clamp<time_t>(status.st_mtim.tv_sec, 0, time_t{1} << 32);
  return Time(std::chrono::seconds(seconds) + std::chrono::nanoseconds(status.st_mtim.tv_nsec));
}

}  // namespace

std::map<uid_t, std::vector<std::string>> ListUserFolders(const std::string& directory) {
  std::map<uid_t, std::vector<std::string>> folders;
  const Descriptor top(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ForEachName(top.get(), [&](std::string_view name) {
    if (name.size() > 10 || name.find_first_not_of("0123456789") != name.npos) return true;
    const auto status = Status(top.get(), name);
    if (!status || !S_ISDIR(status->st_mode)) return true;
    std::vector<std::string>& names = folders[status->st_uid];
    if (names.size() < kMaxFoldersPerUser) names.emplace_back(name);
    return true;
  });
  return folders;
}

Descriptor OpenUserFolder(const std::string& path, uid_t owner) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != owner) return Descriptor(-1);
  return folder;
}

FolderListing ListFiles(int folder, uid_t owner) {
  FolderListing listing;
  std::size_t count = 0;
  ForEachName(folder, [&](std::string_view name) {
    const std::string_view stem = name.substr(0, name.rfind('.'));
    const std::string_view suffix = name.substr(stem.size());
    if (suffix == kSnapshotSuffix) {
      const auto status = Status(folder, name);
      if (status && status->st_uid == owner) {
        listing.snapshots.emplace(stem,
                                  FileVersion{status->st_ino, status->st_size, Modified(*status)});
      }
    } else if (suffix == kLockSuffix || suffix == kPartialSuffix) {
      listing.strays.emplace_back(stem);
    } else if (suffix == kLeaseSuffix) {
      listing.leases.emplace_back(name);
    }
    return ++count < kMaxFilesPerFolder;
  });
  std::erase_if(listing.strays, [&](const auto& stem) { return listing.snapshots.contains(stem); });
  return listing;
}

void RemoveLeftovers(int folder, const std::string& process_id, Time before) {
  if (!IsProcessId(process_id)) return;
  const std::array names = {
      process_id + std::string(kSnapshotSuffix), process_id + std::string(kPartialSuffix),
      process_id + std::string(kPauseSuffix), process_id + std::string(kLockSuffix)};
  for (const std::string& name : names) {
    const auto status = Status(folder, name);
    if (status && Modified(*status) > before) return;
  }
  if (ProbeWriterLock(folder, process_id) == WriterLock::kHeld) return;
  for (const std::string& name : names) unlinkat(folder, name.c_str(), 0);
}

void RemoveOldLease(int folder, const std::string& name, Time now) {
  const auto status = Status(folder, name);
  if (!status || now - Modified(*status) < std::chrono::minutes(1)) return;
  std::array<char, 9> start{};  // A process id and a space, or the link is none of ours.
  if (readlinkat(folder, name.c_str(), start.data(), start.size()) == std::ssize(start) &&
      start.back() == ' ' && IsProcessId({start.data(), start.size() - 1})) {
    unlinkat(folder, name.c_str(), 0);
  }
}

std::string UserName(uid_t user) {
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 16384> text{};
  getpwuid_r(user, &account, text.data(), text.size(), &found);
  return found != nullptr ? ToLabel(found->pw_name) : std::to_string(user);
}

}  // namespace cupti_exporter
