#pragma once

namespace cupti_exporter {

// Starts GPU timing and the timer, the first time that cuInit succeeds. Until then the shim has
// no thread, so a process that only loads the driver may fork and exit as it likes.
void StartMonitoring();

}  // namespace cupti_exporter
