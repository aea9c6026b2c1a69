// The lock that tells whether a writer lives.
//
// Anyone who can read a file can flock it, and so could keep a dead process looking alive. A writer
// therefore also takes a write lock, which needs write access, and says so by giving the file a
// length. Only an empty lock file, as the first release made, is judged by its flock.
#pragma once

#include <string>

namespace cupti_exporter {

enum class WriterLock { kHeld, kReleased, kMissing };

// Locks a new file that no other user can open yet. On failure errno says why.
bool TakeWriterLock(int file);

// Whether the writer with this id in this user's subfolder lives.
WriterLock ProbeWriterLock(int folder, const std::string& process_id);

}  // namespace cupti_exporter
