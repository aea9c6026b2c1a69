#include <unistd.h>

#include "exporter/commands/commands.h"
#include "exporter/log.h"
#include "exporter/node_sampler.h"
#include "exporter/processes/recording.h"
#include "exporter/processes/shared_folder.h"
#include "exporter/stop_signals.h"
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
  return std::make_unique<SharedFolder>(SharedFolder::Options{
      .directory = settings.directory, .linger = settings.linger, .remove_leftovers = true});
}

}  // namespace

void Serve(const Settings& settings, const std::string& recording, bool devices) {
  const StopSignals stop;
  const Time start = Clock::now();
  Monitor monitor(
      recording.empty() ? OpenFolder(settings) : OpenRecording(settings, recording, start), start);
  const HttpServer server(settings.listen_address.empty() ? ":19400" : settings.listen_address,
                          settings.telemetry_path, monitor);
  if (devices) new NodeSampler(settings);  // It lasts until _exit.
  monitor.Poll();
  Log(LogLevel::kInfo, "serving " + server.Url());
  while (!stop.ArriveWithin(kLongestPoll)) monitor.Poll();
  _exit(0);  // Stopping CivetWeb in order would wait for its slowest client.
}

}  // namespace cupti_exporter
