// Events, waits for a word of host memory, and what either does to a capture.
#include <cstdio>
#include <cstdlib>

#include "tests/integration/standin/queue.h"

#undef cuEventElapsedTime

namespace standin {
namespace {

// An event keeps its stream busy, so that two read this much more than the work between them.
constexpr std::uint64_t kEventNanoseconds = 2400;

std::atomic<std::uint64_t> value_waits = 0;

// The real driver may crash here, or corrupt memory and go on.
Event& Living(CUevent handle) {
  Event& event = *As<Event>(handle);
  if (!event.context->live || event.context->id != event.context_id) {
    std::fputs("stand-in driver: an event was used after the end of its context\n", stderr);
    std::abort();
  }
  return event;
}

bool IsWaiting(const Event& event) {
  return AnyWaiting([&](const Step& step) {
    return step.kind == Step::Kind::kRecordEvent && step.event == &event;
  });
}

}  // namespace

CUresult RecordEvent(CUevent handle, Stream* stream) {
  Event& event = Living(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (stream->context != event.context) return CUDA_ERROR_INVALID_HANDLE;
  event.capture = CaptureOf(stream);
  if (event.capture != nullptr) return IntrudeOnCapture();
  Enqueue({.kind = Step::Kind::kRecordEvent,
           .stream = stream,
           .context = stream->context,
           .duration = kEventNanoseconds,
           .event = &event});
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
  Enqueue({.kind = Step::Kind::kWaitForEvent,
           .stream = stream,
           .context = stream->context,
           .event = &event});
  return CUDA_SUCCESS;
}

CUresult WaitForValue(Stream* stream, CUdeviceptr address, std::uint32_t value) {
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (!IsMapped(address)) return CUDA_ERROR_INVALID_VALUE;
  if (CaptureOf(stream) != nullptr) return IntrudeOnCapture();
  ++value_waits;
  Enqueue({.kind = Step::Kind::kWaitForValue,
           .stream = stream,
           .context = stream->context,
           .word = As<std::atomic<std::uint32_t>>(address),
           .value = value});
  return CUDA_SUCCESS;
}

extern "C" {

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  Context* context = CurrentContext();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (!context->live) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  return Give(handle, new Event{.context = context, .context_id = context->id});
}

CUresult cuEventQuery(CUevent handle) {
  const Event& event = Living(handle);
  NoteCallThatCapturesForbid();
  if (const CUresult fault = event.context->fault) return fault;
  return IsHeld() || IsWaiting(event) || Now() < event.time ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle) {
  const Event& event = Living(handle);
  AwaitNoneWaiting([&](const Step& step) { return step.event == &event; });
  return WaitUntil(event.context, event.time);
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  for (CUevent handle : {start, stop}) {
    if (const CUresult error = cuEventQuery(handle)) return error;
    if (As<Event>(handle)->time == 0) return CUDA_ERROR_INVALID_HANDLE;
  }
  const auto elapsed = static_cast<std::int64_t>(As<Event>(stop)->time - As<Event>(start)->time);
  *milliseconds = static_cast<float>(static_cast<double>(elapsed) / 1e6);
  return CUDA_SUCCESS;
}

CUresult standinValueWaits(std::uint64_t* count) {
  *count = value_waits;
  return CUDA_SUCCESS;
}

// NOT_READY while some stream waits for a value.
CUresult standinQueryValueWaits() {
  return AnyWaiting([](const Step&) { return true; }) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
