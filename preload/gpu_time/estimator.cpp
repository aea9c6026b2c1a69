#include "preload/gpu_time/estimator.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace cupti_exporter {
namespace {

// An estimate that is a little high must not build up work that the GPU never catches up with.
constexpr double kLongestBacklog = 10 * kSecond;

constexpr double kLeastFitting = 2.0 / 3;

// Overlap that the windows missed looks like such work too, and must not haunt an idle GPU for
// long.
constexpr double kMostDeferred = 30 * kSecond;

// A shape this long and this rare is timed at every launch.
constexpr double kLongDuration = kMillisecond;
constexpr std::uint8_t kRareLaunches = ShapeHints::kFewExtraSamples;

// A host that runs far ahead launches in bursts, which most windows miss, and durations change as
// a GPU heats up. So long work that fills this much of a period gets extra samples if it has no
// record, and its old samples weigh no more than those.
constexpr double kWeightyShare = 0.02;
constexpr std::uint8_t kRefreshingSamples = 12;

void Raise(std::uint64_t& published, double value) {
  published = std::max(published, static_cast<std::uint64_t>(std::llround(std::max(value, 0.0))));
}

}  // namespace

void Estimator::Count(ShapeId id, Nanos duration) {
  const Shape& shape = shapes_[id];
  Gpu& gpu = gpus_[shape.gpu];
  Account& account = accounts_[id];
  // A first run meets cold caches, so it sets the mean only until there is a second.
  if (account.measured.count == 1) {
    account.mean_duration = account.fresh_duration = {};
    account.spread = {};
  }
  account.measured.Add(duration);
  account.fresh_duration.Add(duration);
  if (shape.kind == Shape::Kind::kKernel) {
    const std::size_t bucket = DurationBucket(duration);
    account.spread[bucket] += 1;
    gpu.durations[bucket] += 1;
  }
}

void Estimator::Assume(std::span<const Guess> guesses) {
  for (const Guess& guess : guesses) {
    Count(guess.shape, guess.duration);
    Gpu& gpu = gpus_[shapes_[guess.shape].gpu];
    (guess.duration >= kLongWork ? gpu.long_work : gpu.short_work).alone_ns +=
        static_cast<double>(guess.duration);
  }
}

void Estimator::Measure(std::span<const Record> records) {
  accounts_.resize(shapes_.size());
  for (const Record& record : records) {
    Count(record.shape, record.duration());
    accounts_[record.shape].outlasts_calls |= record.outlasted_call;
    accounts_[record.shape].has_fresh_records = true;
  }
  MeasureBusyTime(records, true);
  MeasureBusyTime(records, false);
  MeasureGraphs(records);
  busy_states_.Measure(records);
}

void Estimator::MeasureBusyTime(std::span<const Record> records, bool long_work) {
  // By GPU, and then by whether they were timed alone.
  std::map<std::uint8_t, std::array<std::vector<BusyTime::Span>, 2>> spans;
  for (const Record& record : records) {
    const Shape& shape = shapes_[record.shape];
    if (!shape.runs_on_gpu() || (record.duration() >= kLongWork) != long_work) continue;
    Gpu::Overlap& overlap = long_work ? gpus_[shape.gpu].long_work : gpus_[shape.gpu].short_work;
    (record.alone ? overlap.alone_ns : overlap.fresh.weight) +=
        static_cast<double>(record.duration());
    spans[shape.gpu][record.alone ? 1 : 0].push_back({record.start, record.end});
  }
  for (auto& [index, of_gpu] : spans) {
    Gpu& gpu = gpus_[index];
    const auto gained = static_cast<double>(gpu.timeline.Add(std::move(of_gpu[0])));
    gpu.busy_ns += gained;
    (long_work ? gpu.long_work : gpu.short_work).fresh.sum += gained;
    // An extra sample tells nothing of overlap itself, but may hide other work.
    if (long_work) gpu.timeline.Add(std::move(of_gpu[1]));
  }
}

void Estimator::MeasureGraphs(std::span<const Record> records) {
  std::map<std::pair<std::uint8_t, std::uint32_t>, BusyTime::Span> launches;
  for (const Record& record : records) {
    const Shape& shape = shapes_[record.shape];
    if (!shape.in_graph) continue;
    const BusyTime::Span node{record.start, record.end};
    BusyTime::Span& span =
        launches.try_emplace({shape.gpu, record.graph_launch}, node).first->second;
    span = {std::min(span.start, node.start), std::max(span.end, node.end)};
  }
  for (const auto& [launch, span] : launches) {
    gpus_[launch.first].graph_ns += static_cast<double>(span.end - span.start);
  }
}

void Estimator::AccountFor(std::span<const std::uint64_t> launched, const Period& period) {
  accounts_.resize(shapes_.size());
  totals_.unaccounted = 0;
  for (ShapeId id = 0; id < launched.size(); ++id) {
    if (shapes_[id].in_graph) continue;  // Its graph is accounted for as a whole.
    gpus_.try_emplace(shapes_[id].gpu);
    Account& account = accounts_[id];
    account.launched_before = account.launched;
    account.launched = static_cast<std::int64_t>(launched[id]);
    const std::int64_t accounted_twice =
        std::min(-account.UnaccountedOf(account.launched), account.estimated);
    if (accounted_twice > 0) Book(id, -accounted_twice, account.last_charge);
    const bool has_fresh_records = std::exchange(account.has_fresh_records, false);
    if (account.fresh_duration.weight > 0) {
      for (float& weight : account.spread) weight *= static_cast<float>(RecentMean::kKept);
    }
    if (IsWeighty(account, period.elapsed)) account.mean_duration.Lighten(kRefreshingSamples);
    account.mean_duration.Blend(account.fresh_duration);
    account.wanted = ExtraSamplesFor(account, has_fresh_records, period.elapsed);
  }
  for (auto& [index, gpu] : gpus_) AccountForGpu(index, gpu, period);
  for (const Account& account : accounts_) {
    totals_.unaccounted += std::max<std::int64_t>(account.UnaccountedOf(account.launched), 0);
  }
}

void Estimator::StartAfresh(std::span<const std::uint64_t> launched) {
  accounts_.resize(shapes_.size());
  for (ShapeId id = 0; id < launched.size(); ++id) {
    if (shapes_[id].in_graph) continue;
    Account& account = accounts_[id];
    account.launched = account.launched_before = static_cast<std::int64_t>(launched[id]);
    account.written_off += account.UnaccountedOf(account.launched);
    account.mean_duration.Blend(account.fresh_duration);
    account.has_fresh_records = false;
  }
  for (auto& [index, gpu] : gpus_) {
    gpu.timeline = {};
    gpu.long_work = gpu.short_work = {};
    gpu.deferred_ns = gpu.room_ns = 0;
    gpu.behind = false;
  }
  busy_states_.StartAfresh();
}

// The CPU may be seconds ahead of the GPU. So launches are accounted for no faster than the GPU can
// have run them, until a synchronisation shows that it has.
void Estimator::AccountForGpu(std::uint8_t index, Gpu& gpu, const Period& period) {
  gpu.room_ns += static_cast<double>(period.elapsed - (gpu.behind ? 0 : period.quiet));
  for (Gpu::Overlap* overlap : {&gpu.long_work, &gpu.short_work}) {
    gpu.room_ns -= overlap->fresh.sum;
    overlap->known.Blend(overlap->fresh);
    const double of_extra_samples = std::exchange(overlap->alone_ns, 0) * overlap->known.Or(1);
    gpu.busy_ns += of_extra_samples;
    gpu.room_ns = std::max(gpu.room_ns - of_extra_samples, 0.0);
  }

  struct Unaccounted {
    ShapeId id;
    std::int64_t launches;
    Charge charge;
  };
  std::vector<Unaccounted> entries;
  double unaccounted_ns = 0;
  bool mean_to_come = false;
  for (ShapeId id = 0; id < accounts_.size(); ++id) {
    const Shape& shape = shapes_[id];
    const Account& account = accounts_[id];
    const std::int64_t unaccounted = account.UnaccountedOf(account.launched);
    if (shape.gpu != index || unaccounted <= 0) continue;
    if (account.mean_duration.weight == 0) {
      mean_to_come |= period.awaiting;
      continue;
    }
    const double mean_duration = UnaccountedMeanOf(id, period);
    const double adds = (mean_duration >= kLongWork ? gpu.long_work : gpu.short_work).known.Or(1);
    entries.push_back(
        {id, unaccounted, {mean_duration, shape.runs_on_gpu() ? mean_duration * adds : 0}});
    unaccounted_ns += static_cast<double>(unaccounted) * entries.back().charge.busy_ns;
  }

  const double accountable_ns = std::max(gpu.room_ns, unaccounted_ns - kLongestBacklog);
  const double share =
      period.last || accountable_ns >= unaccounted_ns ? 1 : accountable_ns / unaccounted_ns;
  double accounted_ns = 0;
  bool backlog = false;
  for (Unaccounted& entry : entries) {
    const Account& account = accounts_[entry.id];
    const std::int64_t earlier =
        std::max<std::int64_t>(account.UnaccountedOf(account.launched_before), 0);
    // An earlier period's launch has lost its sample if no record is awaited any more.
    const std::int64_t without_record = period.last || !period.all_timed ? entry.launches
                                        : period.awaiting                ? 0
                                                                         : earlier;
    const auto fit = static_cast<std::int64_t>(static_cast<double>(entry.launches) * share);
    const std::int64_t due =
        std::max(std::min(fit, without_record), period.synchronised ? earlier : 0);
    backlog |= due < entry.launches;
    entry.launches = due;
    accounted_ns += static_cast<double>(due) * entry.charge.busy_ns;
  }
  // Whatever the kernels add up to, the GPU cannot have been busy for longer than there was time.
  const double fitting = accounted_ns > gpu.room_ns ? gpu.room_ns / accounted_ns : 1;
  for (Unaccounted& entry : entries) {
    entry.charge.busy_ns *= fitting;
    if (entry.launches > 0) Book(entry.id, entry.launches, entry.charge);
  }
  gpu.room_ns -= accounted_ns * fitting;
  // A small excess is error in the mean durations. A large one is work that was accounted for
  // before it ran, whose busy time comes as there is room.
  if (fitting < kLeastFitting) {
    gpu.deferred_ns = std::min(gpu.deferred_ns + accounted_ns * (1 - fitting), kMostDeferred);
  }
  const double late = std::min(std::max(gpu.room_ns, 0.0), gpu.deferred_ns);
  gpu.deferred_ns -= late;
  gpu.room_ns -= late;
  gpu.busy_ns += late;
  gpu.behind = backlog || mean_to_come || gpu.deferred_ns > 0;
  if (!mean_to_come) gpu.room_ns = backlog ? std::min(gpu.room_ns, unaccounted_ns) : 0;
}

double Estimator::UnaccountedMeanOf(ShapeId id, const Period& period) const {
  const Account& account = accounts_[id];
  const Mix mix = period.mixes.contains(id) ? period.mixes.at(id) : Mix{};
  const double mean = mix.ns + (1 - mix.share) * account.mean_duration.Or(0);
  // The driver does not promise that an asynchronous copy to pageable memory blocks.
  const auto calls = period.blocking_calls.find(id);
  if (calls == period.blocking_calls.end() || account.outlasts_calls ||
      std::cmp_less(calls->second.count, account.launched)) {
    return mean;
  }
  const double left = static_cast<double>(calls->second.total_ns) -
                      static_cast<double>(account.measured.total_ns) - account.estimated_ns;
  return std::clamp(left / static_cast<double>(account.UnaccountedOf(account.launched)), 0.0, mean);
}

void Estimator::Book(ShapeId id, std::int64_t launches, const Charge& charge) {
  Account& account = accounts_[id];
  Gpu& gpu = gpus_[shapes_[id].gpu];
  const auto count = static_cast<double>(launches);
  account.estimated += launches;
  account.estimated_ns += count * charge.ns;
  account.last_charge = charge;
  gpu.busy_ns += count * charge.busy_ns;
  const double samples = std::accumulate(account.spread.begin(), account.spread.end(), 0.0);
  if (samples == 0) return;
  for (std::size_t bucket = 0; bucket < kDurationBuckets; ++bucket) {
    gpu.durations[bucket] += count * account.spread[bucket] / samples;
  }
}

std::uint8_t Estimator::ExtraSamplesFor(const Account& account, bool has_fresh_records,
                                        Nanos elapsed) {
  const std::int64_t recent = account.launched - account.launched_before;
  if (account.mean_duration.weight == 0) return recent > 0 ? kRareLaunches : account.wanted;
  const double mean = account.mean_duration.Or(0);
  if (mean >= kLongDuration && recent <= kRareLaunches) return kRareLaunches;
  return IsWeighty(account, elapsed) && !has_fresh_records ? kRefreshingSamples : 0;
}

bool Estimator::IsWeighty(const Account& account, Nanos elapsed) {
  const double mean = account.mean_duration.Or(0);
  const auto recent = static_cast<double>(account.launched - account.launched_before);
  return mean >= kLongWork && mean * recent >= kWeightyShare * static_cast<double>(elapsed);
}

const GpuTimes& Estimator::Totals() {
  totals_.shapes.resize(accounts_.size());
  totals_.mean_ns.resize(accounts_.size());
  for (ShapeId id = 0; id < accounts_.size(); ++id) {
    const Account& account = accounts_[id];
    std::uint64_t total_ns = totals_.shapes[id].total_ns;
    Raise(total_ns, static_cast<double>(account.measured.total_ns) + account.estimated_ns);
    totals_.shapes[id] = account.measured;
    totals_.shapes[id].total_ns = total_ns;
    totals_.shapes[id].count += account.estimated;
    totals_.mean_ns[id] =
        static_cast<float>(account.mean_duration.Or(account.fresh_duration.Or(0)));
  }
  for (const auto& [index, gpu] : gpus_) {
    GpuTimes::Gpu& published = totals_.gpus[index];
    Raise(published.busy_ns, gpu.busy_ns);
    Raise(published.graph_ns, gpu.graph_ns);
    for (std::size_t bucket = 0; bucket < kDurationBuckets; ++bucket) {
      Raise(published.kernel_durations[bucket], gpu.durations[bucket]);
    }
  }
  return totals_;
}

}  // namespace cupti_exporter
