#include "snapshot/pause_request.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "snapshot/layout.h"
#include "snapshot/own_folder.h"

namespace cupti_exporter {

bool PauseRequested(const std::string& directory, const std::string& process_id) {
  const OwnFolder own = FindOwnFolder(directory);
  const auto asked = [&](const std::string& name) {
    struct stat status {};
    return fstatat(own.descriptor.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_uid == geteuid() || status.st_uid == 0);
  };
  return asked(std::string(kPauseAllName)) || asked(process_id + std::string(kPauseSuffix));
}

}  // namespace cupti_exporter
