#pragma once

#include <string>

namespace cupti_exporter {

enum class WriterLock { kHeld, kReleased, kMissing };

// Whether the writer with this id in this user's subfolder lives; see layout.h.
WriterLock ProbeWriterLock(int folder, const std::string& process_id);

}  // namespace cupti_exporter
