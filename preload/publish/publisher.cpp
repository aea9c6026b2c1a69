#include "preload/publish/publisher.h"

#include <unistd.h>

#include <cmath>

#include "snapshot/background_thread.h"

namespace cupti_exporter {
namespace {

constexpr std::chrono::milliseconds kLongestExitDelay(700);
constexpr Nanos kLongestTracerWait = 400 * kMillisecond;

// Coverage and overhead are means over about this long.
constexpr double kCostMemory = 30 * kSecond;

std::string Tree() {
  const char* tree = std::getenv(kTreeVariable);
  return tree != nullptr ? tree : "";
}

void AddSource(wire::SnapshotT& snapshot, const char* name, const char* state, const char* reason) {
  wire::SourceT& source = *snapshot.sources.emplace_back(std::make_unique<wire::SourceT>());
  source.name = name;
  source.state = state;
  if (reason != nullptr) source.reason = reason;
}

}  // namespace

Publisher::Publisher(Process& of, std::string process_id, Tracer& tracer, JobDevices& devices)
    : process_(of),
      tracer_(tracer),
      devices_(devices),
      identity_(IdentifyThisProcess(of.settings)),
      process_id_(std::move(process_id)),
      tree_(Tree()),
      writer_(of.settings.directory, process_id_),
      api_rows_(of),
      gpu_rows_(of, devices) {
  StartBackgroundThread([this] { Run(); });
}

void Publisher::Finish() {
  std::unique_lock lock(mutex_);
  exiting_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, kLongestExitDelay, [&] { return finished_; });
}

void Publisher::Run() {
  auto due = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!finished_) {
    const bool last = changed_.wait_until(lock, due, [&] { return exiting_; });
    lock.unlock();
    try {
      Publish(last);
    } catch (const std::exception& error) {
      // The next interval tries again: a full folder may have room by then.
      if (!std::exchange(warned_, true)) {
        Warn("metrics are not published, and the job goes on", error.what());
      }
    }
    due = std::max(due + process_.settings.interval, std::chrono::steady_clock::now());
    lock.lock();
    finished_ = last;
  }
  changed_.notify_all();
}

void Publisher::Publish(bool last) {
  const Nanos interval = process_.settings.interval.count();
  const TracingReport tracing =
      tracer_.Report(last ? kLongestTracerWait : std::min(interval / 2, kLongestTracerWait), last);

  wire::SnapshotT snapshot;
  snapshot.process_id = process_id_;
  snapshot.pid = getpid();
  snapshot.process = identity_.process;
  snapshot.workload = identity_.workload;
  snapshot.run_id = identity_.run_id;
  snapshot.rank = identity_.rank;
  snapshot.job_id = identity_.job_id;
  snapshot.tree = tree_;
  snapshot.mode = ModeName(process_.settings.mode);
  snapshot.shim_version = CUPTI_EXPORTER_VERSION;
  const int driver = process_.driver.version;
  snapshot.driver_version =
      std::to_string(driver / 1000) + '.' + std::to_string(driver % 1000 / 10);
  snapshot.cupti_version = tracing.cupti_version;
  snapshot.started_unix_ns = started_;
  snapshot.interval_ns = interval;
  snapshot.sequence = ++sequence_;
  snapshot.exited = last;

  const bool hooks_failed = process_.entry_points.bypassed();
  AddSource(snapshot, "hooks", hooks_failed ? "failed" : "active",
            hooks_failed ? "hook_error" : nullptr);
  AddSource(snapshot, "tracing", tracing.state, tracing.reason);
  gpu_rows_.Fill(tracing, snapshot);
  api_rows_.Fill(tracing, snapshot);
  devices_.Fill(snapshot);
  FillCosts(tracing, snapshot);
  snapshot.written_unix_ns = WallNow();

  flatbuffers::FlatBufferBuilder builder;
  wire::FinishSnapshotBuffer(builder, wire::Snapshot::Pack(builder, &snapshot));
  writer_.Publish({builder.GetBufferPointer(), builder.GetSize()});
}

void Publisher::FillCosts(const TracingReport& tracing, wire::SnapshotT& snapshot) {
  const Spending spent{static_cast<double>(SteadyNow() - steady_start_),
                       static_cast<double>(tracing.launches),
                       static_cast<double>(tracing.timed_launches),
                       HookCost(process_.ReadLoad(true)) + tracing.cost_ns};
  if (spent.cost_ns < spent_.cost_ns) spent_ = recent_ = {};  // Tracing has stopped.
  const double kept = std::exp((spent_.wall_ns - spent.wall_ns) / kCostMemory);
  for (const auto field :
       {&Spending::wall_ns, &Spending::launches, &Spending::timed_launches, &Spending::cost_ns}) {
    recent_.*field = recent_.*field * kept + (spent.*field - spent_.*field);
  }
  spent_ = spent;
  snapshot.estimated_overhead = std::min(recent_.cost_ns / recent_.wall_ns, 1.0);
  if (!tracing.measuring) return;

  snapshot.tracing = std::make_unique<wire::TracingT>();
  // A job that launches nothing has nothing left untimed.
  snapshot.tracing->coverage =
      recent_.launches >= 1 ? std::min(recent_.timed_launches / recent_.launches, 1.0) : 1;
  snapshot.tracing->records = tracing.tally.records;
  snapshot.tracing->dropped_records = tracing.tally.dropped;
  snapshot.tracing->rejected_records = tracing.tally.rejected;
  snapshot.tracing->unpriced_launches = tracing.times.unpriced;
}

}  // namespace cupti_exporter
