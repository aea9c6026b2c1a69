#include "tests/integration/standin/queue.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace standin {
namespace {

std::array<std::atomic<Observer>, 4> observers;
thread_local std::uint64_t queued_at = 0;

std::size_t Connections() {
  const char* text = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  return text != nullptr ? std::strtoul(text, nullptr, 10) : 8;
}
const std::size_t connections = Connections();

void Raise(std::atomic<std::uint64_t>& time, std::uint64_t to) {
  for (std::uint64_t seen = time; seen < to && !time.compare_exchange_weak(seen, to);) {
  }
}

// An idle stream gets the queue that is free soonest.
HardwareQueue& QueueOf(Stream& stream, std::uint64_t now) {
  const std::span queues(stream.context->queues.data(), connections);
  if (stream.busy_until <= now) {
    const auto end_of = [](const HardwareQueue& queue) { return queue.busy_until.load(); };
    stream.queue = std::ranges::min_element(queues, {}, end_of) - queues.begin();
  }
  return queues[stream.queue];
}

}  // namespace

AtOnce::AtOnce() { queued_at = Now(); }
AtOnce::~AtOnce() { queued_at = 0; }

std::uint64_t Enqueue(Stream& stream, const Step& step) {
  const std::uint64_t now = queued_at != 0 ? queued_at : Now();
  HardwareQueue& queue = QueueOf(stream, now);
  const std::uint64_t earliest =
      std::max({now + step.latency, step.not_before, queue.held_until.load()});
  std::uint64_t free_at = stream.busy_until;
  std::uint64_t start = 0;
  do {
    start = std::max(earliest, free_at + step.gap);
  } while (!stream.busy_until.compare_exchange_weak(free_at, start + step.duration));
  Raise(queue.held_until, start);
  Raise(queue.busy_until, start + step.duration);
  Raise(stream.context->busy_until, start + step.duration);
  return start;
}

void HoldQueuesUntil(Context& context, std::uint64_t time) {
  for (HardwareQueue& queue : context.queues) Raise(queue.held_until, time);
}

void Notify(const Activity& activity) {
  for (const Observer notify : observers) {
    if (notify != nullptr) notify(activity);
  }
}

bool IsObserved() {
  return std::ranges::any_of(observers, [](Observer each) { return each != nullptr; });
}

extern "C" bool standinAttach(const void* copy) {
  static std::atomic<const void*> attached = nullptr;
  const void* found = nullptr;
  return attached.compare_exchange_strong(found, copy) || found == copy;
}

extern "C" void standinObserve(Observer observer, bool on) {
  auto* place = std::find(observers.begin(), observers.end(), observer);
  if (place == observers.end()) place = std::find(observers.begin(), observers.end(), Observer{});
  *place = on ? observer : nullptr;
}

}  // namespace standin
