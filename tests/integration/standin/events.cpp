// Events, other marks in a stream, and what they do to a capture.
#include "tests/integration/standin/interruptions.h"
#include "tests/integration/standin/queue.h"

#undef cuEventElapsedTime

namespace standin {
namespace {

// A mark is a step of its stream. Two timing events read 2.4 µs more than the work between them.
constexpr Step kMark{.duration = 1530, .latency = 4900};

std::atomic<std::uint64_t> untimed_records = 0;
std::atomic<std::uint64_t> marks_behind_work = 0;

Event& Living(CUevent handle) {
  Event& event = *As<Event>(handle);
  if (!event.context->live || event.context->id != event.context_id) {
    Abort("an event was used after its own end or that of its context");
  }
  return event;
}

std::uint64_t Mark(Stream& stream) {
  if (Now() < stream.work_until) ++marks_behind_work;
  return Enqueue(stream, kMark);
}

}  // namespace

CUresult RecordEvent(CUevent handle, Stream* stream) {
  Event& event = Living(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (stream->context != event.context) return CUDA_ERROR_INVALID_HANDLE;
  event.capture = CaptureOf(stream);
  if (event.capture != nullptr) return IntrudeOnCapture();
  // One without timing sends nothing to the GPU.
  if (!event.timing) {
    ++untimed_records;
    NoteUntimedRecord();
  }
  if (event.timing && event.stream != stream) {
    if (event.stream != nullptr) --event.stream->timing_events;
    ++(event.stream = stream)->timing_events;
  }
  event.gate = stream->gate.load();
  event.time = event.timing ? Mark(*stream) : stream->busy_until.load();
  return CUDA_SUCCESS;
}

// Waiting for a captured event draws the stream into the capture.
CUresult WaitForEvent(Stream* stream, CUevent handle) {
  Event& event = Living(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (event.capture != nullptr) {
    stream->capture = event.capture;
    return CUDA_SUCCESS;
  }
  if (event.time > Now()) Enqueue(*stream, {.not_before = event.time});
  stream->gate = Behind(stream->gate, event.gate);
  return CUDA_SUCCESS;
}

// A write of a value, or a wait for one that is there already.
CUresult PutMark(Stream* stream) {
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (CaptureOf(stream) != nullptr) return IntrudeOnCapture();
  Mark(*stream);
  return CUDA_SUCCESS;
}

extern "C" {

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  Context* context = CurrentContext();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (!context->live) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  return Give(handle, new Event{.context = context,
                                .context_id = context->id,
                                .timing = (flags & CU_EVENT_DISABLE_TIMING) == 0});
}

CUresult cuEventDestroy(CUevent handle) {
  Event& event = Living(handle);
  if (event.stream != nullptr) --event.stream->timing_events;
  event.context_id = 0;
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle) {
  const Event& event = Living(handle);
  NoteCallThatCapturesForbid();
  if (event.capture != nullptr) IntrudeOnCapture();
  if (const CUresult fault = event.context->fault) return fault;
  return IsHeld() || Now() < event.time || !IsPassed(event.gate) ? CUDA_ERROR_NOT_READY
                                                                 : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle) {
  const Event& event = Living(handle);
  return WaitUntil(event.context, event.time, event.gate);
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  for (CUevent handle : {start, stop}) {
    if (const CUresult error = cuEventQuery(handle)) return error;
    if (!As<Event>(handle)->timing || As<Event>(handle)->time == 0)
      return CUDA_ERROR_INVALID_HANDLE;
  }
  const auto elapsed = static_cast<std::int64_t>(As<Event>(stop)->time - As<Event>(start)->time);
  *milliseconds = static_cast<float>(static_cast<double>(elapsed) / 1e6);
  return CUDA_SUCCESS;
}

// Mode sampled records two for each launch that it times.
CUresult standinUntimedEventRecords(std::uint64_t* count) {
  *count = untimed_records;
  return CUDA_SUCCESS;
}

// Those that still exist, and were last recorded there.
CUresult standinTimingEventsInStream(CUstream stream, std::uint64_t* count) {
  *count = As<Stream>(stream)->timing_events;
  return CUDA_SUCCESS;
}

// Those that made their hardware queue wait for earlier work.
CUresult standinMarksBehindWork(std::uint64_t* count) {
  *count = marks_behind_work;
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
