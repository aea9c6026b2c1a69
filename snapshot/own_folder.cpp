#include "snapshot/own_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace cupti_exporter {
namespace {

// The mode is set apart from creation, because the job's umask must not hide its snapshots from an
// exporter that runs as another user.
void MakeFolder(const std::string& path, mode_t mode) {
  if (mkdir(path.c_str(), mode) == 0) {
    chmod(path.c_str(), mode);
  } else if (errno != EEXIST) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + path);
  }
}

}  // namespace

// When it finds none, errno says why.
OwnFolder FindOwnFolder(const std::string& directory) {
  std::string path = directory + '/' + std::to_string(geteuid());
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (struct stat status{};
      folder && (fstat(folder.get(), &status) != 0 || status.st_uid != geteuid())) {
    folder = Descriptor(-1);
    errno = EPERM;
  }
  return {std::move(path), std::move(folder)};
}

OwnFolder MakeOwnFolder(const std::string& directory) {
  OwnFolder own = FindOwnFolder(directory);
  if (own.descriptor) return own;
  std::error_code reported_below;
  std::filesystem::create_directories(
      (std::filesystem::path(directory) / "").parent_path().parent_path(), reported_below);
  MakeFolder(directory, 01777);
  MakeFolder(own.path, 0755);
  OwnFolder made = FindOwnFolder(directory);
  if (made.descriptor) return made;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          error == EPERM ? "cannot use " + own.path + ", which another user owns"
                                         : "cannot open " + own.path);
}

}  // namespace cupti_exporter
