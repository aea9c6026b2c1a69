#pragma once

#include <string>

#include "snapshot/descriptor.h"

namespace cupti_exporter {

// This user's subfolder of the shared folder.
struct OwnFolder {
  std::string path;
  Descriptor descriptor;
};

// Makes it if need be. Throws std::system_error naming the path, also if another user owns it.
OwnFolder MakeOwnFolder(const std::string& directory);

// The descriptor is invalid if there is none.
OwnFolder FindOwnFolder(const std::string& directory);

}  // namespace cupti_exporter
