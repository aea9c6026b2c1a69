#pragma once

#include <atomic>

#include "preload/calls/driver.h"
#include "preload/calls/entry_points.h"
#include "preload/state/active_share.h"
#include "preload/state/api_errors.h"
#include "preload/state/blocking_downloads.h"
#include "preload/state/captures.h"
#include "preload/state/contexts.h"
#include "preload/state/costs.h"
#include "preload/state/counters.h"
#include "preload/state/ending.h"
#include "preload/state/epoch.h"
#include "preload/state/graph_execs.h"
#include "preload/state/handle_index.h"
#include "preload/state/host_exchanges.h"
#include "preload/state/job_delays.h"
#include "preload/state/launch_notes.h"
#include "preload/state/launch_stamps.h"
#include "preload/state/memory_ledger.h"
#include "preload/state/mode_in_force.h"
#include "preload/state/shapes.h"
#include "preload/state/site_notes.h"
#include "snapshot/settings.h"

namespace cupti_exporter {

// All that the hooks know of this process. It is made at the first lookup of a driver function and
// never destroyed, because the job's threads may call the driver while it exits.
struct alignas(64) Process {
  Process(Settings chosen, PFN_cuGetProcAddress_v12000 get_proc_address);

  // The calls are left at 0 unless asked for, since they take longer to add up.
  Load ReadLoad(bool with_calls) const;

  // The short path reads these three, which share a cache line.
  Epoch epoch;                                      // Of KnownLaunches.
  std::atomic<const void*> only_context = nullptr;  // Null unless Contexts has had just one handle.
  LaunchStamps stamps;

  // Stream captures in progress. While there are none, no launch needs to ask about its stream.
  std::atomic<int> captures = 0;
  std::atomic<bool> on_timeline = false;  // The recorder's on().
  ModeInForce mode;
  const Settings settings;
  const Driver driver;

  EntryPoints entry_points;
  CounterBlocks counters;
  ApiErrors errors;
  Contexts contexts;
  MemoryLedger memory;
  Shapes shapes;
  GraphExecs graphs;
  JobDelays delays;
  ActiveShare active_share;
  Captures captures_in_progress{captures};
  HostExchanges host_exchanges;
  BlockingDownloads blocking_downloads;
  LaunchNotes launch_notes;
  SiteNotes site_notes;
  Ending ending;

  // From a kernel's handle, GPU and size class to its ShapeId + 1; see describe_work.h.
  HandleIndex<15> kernel_shapes{epoch};
  HandleIndex<12> transfer_shapes;  // The same for copies and memsets.
};

// Set before any stub can be called.
[[gnu::visibility("hidden")]] extern Process* process;

}  // namespace cupti_exporter
