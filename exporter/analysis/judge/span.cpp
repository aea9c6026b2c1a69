#include "exporter/analysis/judge/span.h"

#include <algorithm>
#include <map>
#include <utility>

#include "exporter/analysis/judge/steady_migration.h"
#include "exporter/analysis/sites.h"
#include "exporter/processes/observation.h"
#include "snapshot/stopped.h"

namespace cupti_exporter::analysis {
namespace {

double Real(std::uint64_t number) { return static_cast<double>(number); }

void AddCalls(const wire::Calls* calls, double& count, double& time) {
  if (calls == nullptr) return;
  count += Real(calls->count());
  time += Real(calls->total_ns());
}

// Whether the job launches for two seconds from the first of these on, with next to no compiling.
bool BeginsCalmly(Windows windows) {
  constexpr double kCalm = 2e9;
  double wall = 0;
  for (const auto& window : windows) {
    if (window->launches == 0 || CompilesMuch(*window)) return false;
    if ((wall += Real(window->wall_ns)) >= kCalm) return true;
  }
  return false;
}

}  // namespace

Span::Span(Windows of) : windows(of) {
  for (const auto& window : windows) {
    wall += Real(window->wall_ns);
    steps += Real(window->steps);
    launches += Real(window->launches);
    AddCalls(window->timed_steps.get(), timed_steps, step_time);
    AddCalls(window->sync_waits.get(), waits, waiting);
    AddCalls(window->allocator.get(), allocator_calls, allocating);
    pause += Real(window->pause_ns);
    exchanging += Real(window->exchange_ns);
    awaiting_requests += Real(window->requests_ns);
    loads += Real(window->loads);
    pageable_bytes += Real(window->pageable_bytes);
    memory_rises += Real(window->memory_rises);
    memory_growth += Real(window->memory_growth_bytes);
    if (window->memory_rises > 0) last_rise = wall;
    if (window->split) split.Add(*window->split);
    for (const auto& row : window->idle) {
      Cause& cause = causes[static_cast<std::size_t>(row->cause)];
      cause.total += Real(row->total_ns);
      cause.in_stalls += Real(std::min(row->stall_ns, row->total_ns));
      cause.stalls += row->stalls;
      cause.longest_stall = std::max(cause.longest_stall, Real(row->longest_stall_ns));
    }
  }
}

double Span::RareTime(wire::IdleCause cause) const {
  const Cause& of = Of(cause);
  const bool dwarfed = of.longest_stall * 3 > of.in_stalls * 2;
  if (of.stalls < kFewestStalls) return of.in_stalls;
  return dwarfed ? std::min(of.longest_stall, of.in_stalls) : 0;
}

double Span::CopyingForCheckpoints() const {
  double time = 0;
  for (const auto& window : windows)
    time += window->split && Saves(*window) ? Real(window->split->copy_ns()) : 0;
  return time;
}

const wire::IdleT* Span::SiteOf(wire::IdleCause cause, double least_part) const {
  std::map<std::string_view, std::pair<double, const wire::IdleT*>> sites;
  double with_site = 0;
  for (const auto& window : windows) {
    for (const auto& row : window->idle) {
      if (row->cause != cause || row->site.empty()) continue;
      with_site += Real(row->total_ns);
      auto& [sum, heaviest] = sites[row->site];
      sum += Real(row->site_ns);
      if (heaviest == nullptr || row->site_ns > heaviest->site_ns) heaviest = row.get();
    }
  }
  const auto most = std::ranges::max_element(sites, {}, [](auto& of) { return of.second.first; });
  const bool enough = most != sites.end() && most->second.first >= least_part * with_site &&
                      with_site * 4 >= Of(cause).total;
  return enough ? most->second.second : nullptr;
}

std::string Span::LineToBlame(wire::IdleCause cause, double least_part,
                              const wire::SnapshotT& snapshot) const {
  const wire::IdleT* row = SiteOf(cause, least_part);
  std::string idle_at = row != nullptr ? row->site : "";
  if (cause != wire::IdleCause::sync) return idle_at;
  // The counts are of the job's whole life, so a line that began to wait lately is not their first.
  const std::vector<SiteShare> lines = WaitsAfterStartUp(snapshot);
  const auto same = std::ranges::find(lines, idle_at, &SiteShare::name);
  if (same != lines.end() && same->amount >= least_part * waits) return idle_at;
  if (lines.empty() || !PartsOf(lines.front().name)) return "";

  // The first is to blame only for what it cannot have made while the job waited far less often.
  double seldom = 0;
  double often = 0;
  for (const auto& window : snapshot.windows) {
    if (window->starting || !window->sync_waits) continue;
    const double count = Real(window->sync_waits->count());
    (count * wall < least_part * waits * Real(window->wall_ns) ? seldom : often) += count;
  }
  return lines.front().amount - seldom >= least_part * often ? std::string(lines.front().name) : "";
}

Windows Latest(Windows windows, double time) {
  std::size_t count = 0;
  for (; count < windows.size() && time > 0; ++count)
    time -= Real(windows[windows.size() - 1 - count]->wall_ns);
  return windows.last(count);
}

std::array<Windows, 3> ThirdsOf(Windows windows) {
  double all = 0;
  for (const auto& window : windows) all += Real(window->wall_ns);
  std::array<std::size_t, 3> counts{};
  double wall = 0;
  for (const auto& window : windows) {
    const double middle = wall + Real(window->wall_ns) / 2;
    ++counts[middle * 3 < all ? 0 : middle * 3 < 2 * all ? 1 : 2];
    wall += Real(window->wall_ns);
  }
  return {windows.first(counts[0]), windows.subspan(counts[0], counts[1]), windows.last(counts[2])};
}

double LifetimeOf(const wire::SnapshotT& snapshot) {
  const double suspended = snapshot.progress ? Real(snapshot.progress->suspended_ns) : 0;
  return snapshot.windows.empty() ? Real(AgeOf(snapshot)) : Span(snapshot.windows).wall + suspended;
}

bool Saves(const wire::WindowT& window) {
  return std::ranges::count(window.idle, wire::IdleCause::checkpoint, &wire::IdleT::cause) > 0;
}

bool CompilesMuch(const wire::WindowT& window) {
  return std::ranges::any_of(window.idle, [&](const auto& row) {
    return row->cause == wire::IdleCause::compile && row->total_ns >= window.wall_ns / 10;
  });
}

Span Work::Sums(double time) const {
  Span sums(Latest(windows_, time));
  Span::Cause& startup = sums.causes[static_cast<std::size_t>(wire::IdleCause::startup)];
  const double idle = std::min(std::exchange(startup, {}).total, sums.split.idle);
  sums.shutdown = sums.wall * sums.Share(idle);
  sums.wall -= sums.shutdown;
  sums.last_rise = std::min(sums.last_rise, sums.wall);
  sums.split.idle -= idle;
  return sums;
}

Work::Work(const wire::SnapshotT& snapshot) {
  if (snapshot.windows.empty()) {
    windows_ = migrated_ = WindowsOfSteady(snapshot);
    return;
  }
  Windows all = snapshot.windows;
  while (!all.empty() && all.back()->launches == 0) all = all.first(all.size() - 1);
  while (!all.empty() && all.front()->launches == 0) all = all.subspan(1);
  Windows rest = all;
  while (!rest.empty() && rest.front()->starting) rest = rest.subspan(1);
  for (windows_ = rest; !windows_.empty(); windows_ = windows_.subspan(1)) {
    if ((Trains(snapshot) && windows_.front()->steps > 0) || BeginsCalmly(windows_)) return;
  }
  // The last window may hold only the end of the work, and the interpreter's.
  never_steady_ = all.size() > 2 && std::ranges::any_of(all.last(2), [](const auto& window) {
                    return CompilesMuch(*window);
                  });
  std::size_t calm = 0;
  while (calm < rest.size() && !CompilesMuch(*rest[rest.size() - 1 - calm])) ++calm;
  windows_ = never_steady_ ? all : rest.last(calm);
}

}  // namespace cupti_exporter::analysis
