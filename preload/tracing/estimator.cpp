#include "preload/tracing/estimator.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace cupti_exporter {
namespace {

// What the old samples keep of their weight when a period brings new ones.
constexpr double kKept = 0.7;

// An estimate that is a little high must not build up work that the GPU never catches up with.
constexpr double kLongestBacklog = 10 * kSecond;

// A shape this long and this rare is traced at every launch.
constexpr double kLongDuration = kMillisecond;
constexpr std::uint8_t kRareLaunches = 4;

void Raise(std::uint64_t& published, double value) {
  published = std::max(published, static_cast<std::uint64_t>(std::llround(std::max(value, 0.0))));
}

}  // namespace

void Estimator::Mean::Blend(Mean& fresh) {
  if (fresh.weight == 0) return;
  *this = {sum * kKept + fresh.sum, weight * kKept + fresh.weight};
  fresh = {};
}

void Estimator::Measure(std::span<const Record> records) {
  accounts_.resize(shapes_.size());
  std::map<std::uint8_t, std::vector<BusyTime::Span>> spans;
  for (const Record& record : records) {
    Gpu& gpu = gpus_[record.gpu];
    if (record.kind != Record::Kind::kHostCopy) {
      spans[record.gpu].push_back({record.start, record.end});
    }
    if (record.kind == Record::Kind::kMemset) continue;

    const auto duration = static_cast<double>(record.duration());
    Account& account = accounts_[record.shape];
    account.measured.Add(record.duration());
    account.fresh_price.sum += duration;
    account.fresh_price.weight += 1;
    if (record.kind != Record::Kind::kHostCopy) gpu.fresh_overlap.weight += duration;
    if (record.kind == Record::Kind::kKernel) {
      const std::size_t bucket = DurationBucket(record.duration());
      account.spread[bucket] += 1;
      gpu.durations[bucket] += 1;
    }
  }
  for (auto& [index, of_gpu] : spans) {
    Gpu& gpu = gpus_[index];
    const auto busy = static_cast<double>(gpu.timeline.Add(std::move(of_gpu)));
    gpu.busy_ns += busy;
    gpu.fresh_overlap.sum += busy;
  }
  MeasureGraphs(records);
}

void Estimator::MeasureGraphs(std::span<const Record> records) {
  std::map<std::pair<std::uint8_t, std::uint32_t>, BusyTime::Span> launches;
  for (const Record& record : records) {
    if (record.graph == 0) continue;
    BusyTime::Span& span =
        launches.try_emplace({record.gpu, record.launch}, BusyTime::Span{record.start, record.end})
            .first->second;
    span = {std::min(span.start, record.start), std::max(span.end, record.end)};
    if (record.kind != Record::Kind::kMemset) {
      gpus_[record.gpu].fresh_graph_span.weight += static_cast<double>(record.duration());
    }
  }
  for (const auto& [launch, span] : launches) {
    Gpu& gpu = gpus_[launch.first];
    gpu.graph_ns += static_cast<double>(span.end - span.start);
    gpu.fresh_graph_span.sum += static_cast<double>(span.end - span.start);
  }
}

void Estimator::Price(std::span<const std::uint64_t> launched, const Period& period) {
  accounts_.resize(shapes_.size());
  totals_.unpriced = 0;
  for (ShapeId id = 0; id < launched.size(); ++id) {
    Account& account = accounts_[id];
    account.launched_before = account.launched;
    account.launched = static_cast<std::int64_t>(launched[id]);
    const std::int64_t paid_twice =
        std::min(-account.UnpaidOf(account.launched), account.estimated);
    if (paid_twice > 0) Book(id, -paid_twice, account.last_charge);
    if (account.fresh_price.weight > 0) {
      for (float& weight : account.spread) weight *= static_cast<float>(kKept);
    }
    account.price.Blend(account.fresh_price);
    ChooseSpots(account);
  }
  for (auto& [index, gpu] : gpus_) PriceGpu(index, gpu, period);
  for (const Account& account : accounts_) {
    totals_.unpriced += std::max<std::int64_t>(account.UnpaidOf(account.launched), 0);
  }
}

// The CPU may be seconds ahead of the GPU. So launches are paid no faster than the GPU can have run
// them, until a synchronisation shows that it has.
void Estimator::PriceGpu(std::uint8_t index, Gpu& gpu, const Period& period) {
  gpu.room_ns =
      std::max(gpu.room_ns + static_cast<double>(period.elapsed) - gpu.fresh_overlap.sum, 0.0);
  gpu.overlap.Blend(gpu.fresh_overlap);
  gpu.fresh_overlap = {};
  gpu.graph_span.Blend(gpu.fresh_graph_span);

  struct Debt {
    ShapeId id;
    std::int64_t launches;
    Charge charge;
  };
  std::vector<Debt> debts;
  double owed_ns = 0;
  for (ShapeId id = 0; id < accounts_.size(); ++id) {
    const Shape& shape = shapes_[id];
    const Account& account = accounts_[id];
    const std::int64_t unpaid = account.UnpaidOf(account.launched);
    if (shape.gpu != index || unpaid <= 0 || account.price.weight == 0) continue;
    const double price = account.price.Or(0);
    const bool on_host =
        shape.kind == Shape::Kind::kCopy && Direction(shape.subject) == Direction::kHostToHost;
    debts.push_back({id,
                     unpaid,
                     {price, on_host ? 0 : price * gpu.overlap.Or(1),
                      shape.in_graph ? price * gpu.graph_span.Or(1) : 0}});
    owed_ns += static_cast<double>(unpaid) * debts.back().charge.busy_ns;
  }

  const double payable_ns = std::max(gpu.room_ns, owed_ns - kLongestBacklog);
  const double share = period.last             ? 1
                       : period.all_traced     ? 0
                       : payable_ns >= owed_ns ? 1
                                               : payable_ns / owed_ns;
  double paid_ns = 0;
  bool backlog = false;
  for (Debt& debt : debts) {
    const Account& account = accounts_[debt.id];
    const std::int64_t overdue =
        period.synchronised ? account.UnpaidOf(account.launched_before) : 0;
    const std::int64_t due =
        std::max(static_cast<std::int64_t>(static_cast<double>(debt.launches) * share), overdue);
    backlog |= due < debt.launches;
    debt.launches = due;
    paid_ns += static_cast<double>(due) * debt.charge.busy_ns;
  }
  // Whatever the kernels add up to, the GPU cannot have been busy for longer than there was time.
  const double fitting = paid_ns > gpu.room_ns ? gpu.room_ns / paid_ns : 1;
  for (Debt& debt : debts) {
    debt.charge.busy_ns *= fitting;
    if (debt.launches > 0) Book(debt.id, debt.launches, debt.charge);
  }
  gpu.room_ns = backlog ? std::min(gpu.room_ns - paid_ns * fitting, owed_ns) : 0;
}

void Estimator::Book(ShapeId id, std::int64_t launches, const Charge& charge) {
  Account& account = accounts_[id];
  Gpu& gpu = gpus_[shapes_[id].gpu];
  const auto count = static_cast<double>(launches);
  account.estimated += launches;
  account.estimated_ns += count * charge.ns;
  account.last_charge = charge;
  gpu.busy_ns += count * charge.busy_ns;
  gpu.graph_ns += count * charge.graph_ns;
  const double samples = std::accumulate(account.spread.begin(), account.spread.end(), 0.0);
  if (samples == 0) return;
  for (std::size_t bucket = 0; bucket < kDurationBuckets; ++bucket) {
    gpu.durations[bucket] += count * account.spread[bucket] / samples;
  }
}

void Estimator::ChooseSpots(Account& account) {
  const std::int64_t recent = account.launched - account.launched_before;
  if (account.price.weight > 0) {
    const bool rare_and_long = account.price.Or(0) >= kLongDuration && recent <= kRareLaunches;
    account.wanted = rare_and_long ? kRareLaunches : 0;
  } else if (recent > 0) {
    // Less and less often, since CUPTI reports some copies under another shape than the hooks do.
    account.wanted = std::has_single_bit(++account.periods_unpriced) ? 2 : 0;
  }
}

const GpuTimes& Estimator::Totals() {
  totals_.shapes.resize(accounts_.size());
  for (ShapeId id = 0; id < accounts_.size(); ++id) {
    const Account& account = accounts_[id];
    std::uint64_t total_ns = totals_.shapes[id].total_ns;
    Raise(total_ns, static_cast<double>(account.measured.total_ns) + account.estimated_ns);
    totals_.shapes[id] = account.measured;
    totals_.shapes[id].total_ns = total_ns;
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
