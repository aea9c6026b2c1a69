#pragma once

#include <string>

#include "snapshot/descriptor.h"

namespace cupti_exporter {

// This user's subfolder of the shared folder. It is named after the uid or, if another user has
// taken that name, with a random number. Users of rootless containers are all uid 0 to themselves.
struct OwnFolder {
  std::string path;
  Descriptor descriptor;
};

// Makes it if need be. Throws std::system_error naming the path.
OwnFolder MakeOwnFolder(const std::string& directory);

// The descriptor is invalid if there is none.
OwnFolder FindOwnFolder(const std::string& directory);

}  // namespace cupti_exporter
