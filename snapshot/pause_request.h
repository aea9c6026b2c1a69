// A request to leave the hardware counters to other tools is an empty file in a user's subfolder,
// where only that user and root can write: `paused` for all of the user's processes, later ones
// too, and `<process_id>.paused` for one. Snapshot.paused answers it.
#pragma once

#include <string>

namespace cupti_exporter {

bool PauseRequested(const std::string& directory, const std::string& process_id);

}  // namespace cupti_exporter
