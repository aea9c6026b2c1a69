#include "snapshot/own_folder.h"

#include <atomic>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <system_error>

#include "snapshot/folder_names.h"
#include "snapshot/process_id.h"

namespace cupti_exporter {
namespace {

// The names of spare subfolders have ten digits, and are above every uid.
constexpr std::uint64_t kFirstSpare = 5'000'000'000;
constexpr std::size_t kSpareDigits = 10;

// The spare that this process uses, or 0. It keeps to it, and need not search again.
std::atomic<std::uint64_t> spare_in_use = 0;

// Returns false if the name is taken. The mode is set apart from creation, because the job's umask
// must not hide its snapshots from an exporter that runs as another user.
bool MakeFolder(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) == 0) {
    chmod(path.c_str(), mode);
    return true;
  }
  if (errno == EEXIST) return false;
  throw std::system_error(errno, std::generic_category(), "cannot create " + path);
}

std::string SubfolderPath(const std::string& directory, std::uint64_t number) {
  return directory + '/' + std::to_string(number);
}

OwnFolder OpenIfOwn(std::string path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (struct stat status{};
      folder && (fstat(folder.get(), &status) != 0 || status.st_uid != geteuid())) {
    folder = Descriptor(-1);
    errno = EPERM;
  }
  return {std::move(path), std::move(folder)};
}

bool IsOwnFolder(const std::optional<struct stat>& status) {
  return status && S_ISDIR(status->st_mode) && status->st_uid == geteuid();
}

// The lowest, so that a user's processes agree; 0 if there is none.
std::uint64_t FindSpare(const std::string& directory) {
  const Descriptor top(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::uint64_t lowest = 0;
  ForEachName(top.get(), [&](std::string_view name) {
    std::uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (name.size() == kSpareDigits && number >= kFirstSpare && (lowest == 0 || number < lowest) &&
        IsOwnFolder(StatusOf(top.get(), name))) {
      lowest = number;
    }
    return true;
  });
  return lowest;
}

// Its name is random, so that nobody can take it first. It goes again if it is not the one to use,
// as on a file system that gives every new folder to another owner.
void MakeSpare(const std::string& directory) {
  const std::uint64_t number = kFirstSpare + RandomBits();
  // Ranks that start together each make one.
  if (MakeFolder(SubfolderPath(directory, number), 0755) && FindSpare(directory) != number) {
    rmdir(SubfolderPath(directory, number).c_str());
  }
}

}  // namespace

// When it finds none, errno says why.
OwnFolder FindOwnFolder(const std::string& directory) {
  if (const std::uint64_t number = spare_in_use) {
    OwnFolder spare = OpenIfOwn(SubfolderPath(directory, number));
    if (spare.descriptor) return spare;
  }
  OwnFolder usual = OpenIfOwn(SubfolderPath(directory, geteuid()));
  if (usual.descriptor) return usual;
  const int error = errno;
  if (const std::uint64_t number = FindSpare(directory)) {
    spare_in_use = number;
    return OpenIfOwn(SubfolderPath(directory, number));
  }
  errno = error;
  return usual;
}

OwnFolder MakeOwnFolder(const std::string& directory) {
  OwnFolder own = FindOwnFolder(directory);
  if (own.descriptor) return own;
  std::error_code reported_below;
  std::filesystem::create_directories(
      (std::filesystem::path(directory) / "").parent_path().parent_path(), reported_below);
  MakeFolder(directory, 01777);
  if (!MakeFolder(own.path, 0755) && !IsOwnFolder(StatusOf(AT_FDCWD, own.path))) {
    MakeSpare(directory);
  }
  OwnFolder made = FindOwnFolder(directory);
  if (made.descriptor) return made;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          error == EPERM ? "cannot use " + own.path + ", which another user owns"
                                         : "cannot open " + own.path);
}

}  // namespace cupti_exporter
