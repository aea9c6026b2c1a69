#include <unistd.h>

#include <thread>

#include "exporter/awaited_signals.h"
#include "exporter/commands/commands.h"
#include "exporter/log.h"
#include "exporter/node_sampler.h"
#include "exporter/processes/recording.h"
#include "exporter/processes/shared_folder.h"
#include "exporter/settings/reload.h"
#include "exporter/web/http_server.h"

namespace cupti_exporter {
namespace {

std::unique_ptr<ProcessSource> OpenRecording(const Settings& settings, const std::string& folder,
                                             Time start) {
  try {
    auto replay = std::make_unique<Replay>(folder, settings.linger, start);
    Log(LogLevel::kWarn, "this is a replay of the recording in " + folder + ", not live data");
    return replay;
  } catch (const std::runtime_error& error) {
    throw UsageError(error.what());
  }
}

std::unique_ptr<ProcessSource> OpenFolder(const Settings& settings) {
  Log(LogLevel::kInfo, "reading " + settings.directory);
  return std::make_unique<SharedFolder>(
      SharedFolder::Options::ForServing(settings.directory, settings.linger));
}

// On a thread of its own, so that no scrape, folder or config file can hold up the end. Stopping
// CivetWeb in order would wait for its slowest client.
void ExitOn(const AwaitedSignals& stop) {
  std::thread([stop] {
    while (!stop.ArriveWithin(std::chrono::hours(1))) {
    }
    _exit(0);
  }).detach();
}

}  // namespace

void Serve(Configuration configuration, const std::string& recording, bool devices) {
  const AwaitedSignals hangup({SIGHUP});
  ExitOn(AwaitedSignals({SIGINT, SIGTERM}));
  const Settings& settings = configuration.settings;
  const Time start = Clock::now();
  Monitor monitor(
      recording.empty() ? OpenFolder(settings) : OpenRecording(settings, recording, start), start);
  HttpServer server(settings.listen_address.empty() ? ":19400" : settings.listen_address,
                    settings.telemetry_path, monitor);
  if (devices) new NodeSampler(settings);  // It lasts until _exit.
  monitor.Poll();
  Log(LogLevel::kInfo, "serving " + server.Url());
  for (;; monitor.Poll()) {
    if (!hangup.ArriveWithin(kLongestPoll)) continue;
    std::optional<Configuration> reloaded = Reload(configuration, devices);
    if (!reloaded) continue;
    configuration = std::move(*reloaded);
    monitor.SetLinger(settings.linger);
    server.SetTelemetryPath(settings.telemetry_path);
    SetLogLevel(settings.log_level);
    Log(LogLevel::kInfo, "reloaded " + configuration.file);
  }
}

}  // namespace cupti_exporter
