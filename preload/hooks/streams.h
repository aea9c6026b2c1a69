// What a hook needs to know about the stream that a call names.
#pragma once

#include <cuda.h>

#include "preload/process.h"

namespace cupti_exporter {

inline bool IsDefaultStream(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

// What Contexts caches the stream's context by. It never shows the driver `stream`, so it is safe
// before the job's call has proved that valid.
inline const void* ContextKeyOf(CUstream stream) {
  if (!IsDefaultStream(stream)) return stream;
  CUcontext current = nullptr;
  process->driver.ctxGetCurrent(&current);
  return current;
}

// These show the driver the stream, as the job's own call does.
Context ContextOf(CUstream stream);

inline bool DriverSaysCapturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return process->driver.streamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

inline bool IsCapturing(CUstream stream) {
  return process->captures.load(std::memory_order_relaxed) != 0 && DriverSaysCapturing(stream);
}

inline Context CurrentContext() { return ContextOf(nullptr); }

// Throws for a device past kMaxGpus.
std::uint8_t GpuOf(CUdevice device);

}  // namespace cupti_exporter
