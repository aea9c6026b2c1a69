#include "preload/hooks/cuda/sites.h"

#include <utility>

#include "preload/python/stack_watch.h"

namespace cupti_exporter {
namespace {

using python::stack_watch;

void ShowSite(const SiteNotes::Call& read, Nanos called) {
  if (process->on_timeline && !read.site.line.empty())
    timeline.Add({.start = called, .kind = TimelineEntry::Kind::kSite}, read.site.line);
}

}  // namespace

void BeforeWait(const Call& call, bool copies) noexcept {
  Guarded([&] {
    launch_timer->BeforeWait();
    if (!stack_watch->active()) return;
    const std::uint32_t stride =
        process->on_timeline ? 1 : stack_watch->own_readings().wait_stride();
    if (stride > 1 && call.Draw() > UINT32_MAX / stride) return;
    const JobDelays::Timer delay(process->delays, JobDelays::Cause::kSite);
    // The time that it takes would lie between two events of the job's.
    SiteNotes::Call read = copies && LaunchTimer::FollowsTimingEvent(call.counters())
                               ? SiteNotes::Call{0, {}, true}
                               : stack_watch->ReadCall();
    ShowSite(read, read.time);
    process->site_notes.Add(SiteNotes::Wait{std::move(read), stride});
  });
}

void NoteLaunchSite(const Call& call, const LaunchSample* sample, Nanos called) noexcept {
  if (!stack_watch->active()) return;
  const bool timed = sample != nullptr && sample->number() != 0;
  const bool extra = timed && sample->launch().choice != LaunchTimer::Choice::kWindow;
  if (!process->on_timeline && !extra &&
      !(timed && stack_watch->own_readings().WantsTimedLaunch(call.Draw()))) {
    return;
  }
  Guarded([&] {
    const JobDelays::Timer delay(process->delays, JobDelays::Cause::kSite);
    SiteNotes::Call read = stack_watch->ReadCall();
    ShowSite(read, called);
    if (!timed) return;
    launch_timer->AddJobCost(delay.elapsed());
    process->site_notes.Add(
        SiteNotes::Launch{std::move(read), sample->number(), sample->launch().shape, extra});
  });
}

}  // namespace cupti_exporter
