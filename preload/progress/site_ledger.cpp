#include "preload/progress/site_ledger.h"

#include <utility>

namespace cupti_exporter {
namespace {

// A reading this near to a call says where the thread that it works for stood.
constexpr Nanos kNearReading = 2 * kMillisecond;

// By then that reading has been noted, if there is one.
constexpr Nanos kLateReading = 20 * kMillisecond;

template <typename Note>
void MoveTo(std::vector<Note>& all, std::vector<Note>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

}  // namespace

void SiteLedger::Follow(SiteNotes::Batch batch, Nanos now, bool last) {
  for (SiteNotes::Reading& reading : batch.readings) {
    idle_.Read(reading);
    if (reading.found_idle && reading.stack != 0)
      notes_.Add(SiteNotes::IdleStack{reading.stack, reading.weight});
    if (!reading.site.line.empty() || reading.activity >= Activity::kEventLoop) latest_ = reading;
    if (!reading.site.line.empty()) readings_.push_back(std::move(reading));
  }

  MoveTo(uncharged_waits_, batch.waits);
  MoveTo(uncharged_launches_, batch.launches);
  ChargeCalls(now, last);
  for (const SiteNotes::Duration& duration : batch.durations) work_.Measured(duration);
  for (const UncertainSample& sample : batch.uncertain) work_.Bounded(sample);
  for (const SiteNotes::Part& part : batch.parts) work_.Ran(part);
  while (!readings_.empty() && now - readings_.front().time > 2 * kLateReading)
    readings_.pop_front();
}

const Site* SiteLedger::ReadingNear(Nanos time) const {
  const auto after = std::ranges::lower_bound(readings_, time, {}, &SiteNotes::Reading::time);
  if (after != readings_.end() && after->time - time <= kNearReading) return &after->site;
  if (after == readings_.begin() || time - std::prev(after)->time > kNearReading) return nullptr;
  return &std::prev(after)->site;
}

void SiteLedger::ChargeCalls(Nanos now, bool last) {
  const auto is_due = [&](const SiteNotes::Call& call) {
    return call.has_own_site || last || now - call.time >= kLateReading;
  };
  std::erase_if(uncharged_waits_, [&](const SiteNotes::Wait& wait) {
    if (!is_due(wait)) return false;
    if (const Site* near = wait.has_own_site ? nullptr : ReadingNear(wait.time))
      site_of_other_threads_wait_ = {near->line, ""};
    waits_.Add(wait.has_own_site ? wait.site : site_of_other_threads_wait_, wait.weight);
    return true;
  });
  std::erase_if(uncharged_launches_, [&](const SiteNotes::Launch& launch) {
    if (!is_due(launch)) return false;
    SiteNotes::Launch charged = launch;
    if (const Site* near = launch.has_own_site ? nullptr : ReadingNear(launch.time))
      charged.site = *near;
    work_.Launched(charged);
    return true;
  });
}

void SiteLedger::Divide(const GpuTimes& times, std::map<std::uint8_t, std::uint64_t> idle_ns,
                        bool by_launch_timer, Nanos now, bool last) {
  total_ns_.resize(std::max(total_ns_.size(), times.shapes.size()));
  std::vector<std::uint64_t> gained_ns(times.shapes.size());
  for (ShapeId id = 0; id < times.shapes.size(); ++id) {
    const Shape& shape = shapes_[id];
    if (shape.in_graph || !shape.runs_on_gpu()) continue;
    const std::uint64_t total = std::max(times.shapes[id].total_ns, total_ns_[id]);
    gained_ns[id] = total - std::exchange(total_ns_[id], total);
  }
  if (by_launch_timer) work_.Divide(gained_ns, now, last);

  // A context on a GPU that the job never uses leaves that GPU idle at every line.
  if (idle_ns.size() > 1) {
    std::erase_if(idle_ns, [&](const auto& each) {
      const auto gpu = times.gpus.find(each.first);
      return gpu == times.gpus.end() || gpu->second.busy_ns == 0;
    });
  }
  idle_.Divide(idle_ns, now, last);
}

}  // namespace cupti_exporter
