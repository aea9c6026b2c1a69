#include "preload/hooks/cuda/twinning.h"

#include <link.h>

#include <algorithm>
#include <string_view>

#include "preload/gpu_time/busy_states.h"
#include "preload/hooks/cuda/graph_nodes.h"
#include "preload/hooks/cuda/hook_table.h"
#include "preload/hooks/cuda/submit.h"

namespace cupti_exporter {
namespace {

// Building its twin takes about 15 ms.
constexpr std::size_t kMostNodesOfTwin = 2000;

// Unlike dladdr, this does not wait while another thread loads a library.
bool IsInXla(const void* code) {
  const auto holds = [](dl_phdr_info* library, std::size_t /*size*/, void* address) -> int {
    if (!std::string_view(library->dlpi_name).ends_with("/xla_cuda_plugin.so")) return 0;
    const std::uint64_t offset = KeyOf(address) - library->dlpi_addr;
    const auto contains = [&](const auto& part) { return offset - part.p_vaddr < part.p_memsz; };
    return std::ranges::any_of(std::span(library->dlpi_phdr, library->dlpi_phnum), contains) ? 1
                                                                                             : 0;
  };
  return dl_iterate_phdr(holds, const_cast<void*>(code)) != 0;
}

// A call of cuBLAS is a child graph, most often of a memset and one kernel.
std::optional<ShapeId> OnlyShapeOf(CUgraphExec exec, CUgraphNode node) {
  CUgraph child = ChildOf(process->driver, node);
  if (child == nullptr) {
    const std::optional<Work> work = process->graphs.WorkOf(exec, node);
    return work ? std::optional(work->shape) : std::nullopt;
  }
  std::optional<ShapeId> only;
  for (const GraphNode& each : ReadGraph(child)) {
    if (!each.work) continue;
    if (only) return std::nullopt;
    only = each.work->shape;
  }
  return only;
}

bool LeavesExecsAlone(std::string_view function) {
  constexpr std::array kFamilies = {
      "cuGraphics",        "cuGraphAdd",           "cuGraphConditional",
      "cuGraphDebug",      "cuGraphKernelNode",    "cuGraphMemcpyNode",
      "cuGraphMemsetNode", "cuGraphNodeSetParams", "cuGraphUpload"};
  return !function.starts_with("cuGraph") || function.find("Get") != function.npos ||
         std::ranges::any_of(kFamilies,
                             [&](const char* each) { return function.starts_with(each); });
}

bool MayHaveMissedAChange() {
  const EntryPoints& entry_points = process->entry_points;
  if (entry_points.bypassed() || entry_points.size() >= STUB_COUNT) return true;
  for (std::size_t number = 0; number < entry_points.size(); ++number) {
    const std::string_view function = entry_points.Name(number);
    const auto calls = [&](const Counters& block) -> auto& { return block.calls[number]; };
    if (LeavesExecsAlone(function) || process->counters.Sum(calls) == 0) continue;
    const auto is_its = [&](const Hook& hook) { return WithoutAbiSuffix(hook.symbol) == function; };
    if (entry_points.IsUnknown(number) || std::ranges::none_of(GraphHooks(), is_its)) return true;
  }
  return false;
}

}  // namespace

void OfferTwin(CUgraphExec exec, CUgraph graph, const void* caller) {
  GraphTwins& twins = launch_timer->twins();
  twins.Remove(exec);  // One that went with its context.
  if (!TimesLaunches() || !IsInXla(caller)) return;
  const ShapeId shape = process->graphs.ShapeOf(*process->graphs.Find(exec));
  const GraphContents& contents = *process->graphs.ContentsOf(process->shapes[shape]);
  const auto communicates = [](const auto& each) {
    return BusyStateOf(process->shapes, each.first) == BusyState::kCommunication;
  };
  if (contents.size() < 2 || std::ranges::any_of(contents, communicates) ||
      !twins.Wants(shape, process->settings.overhead_budget)) {
    return;
  }
  const JobDelays::Timer delay(process->delays, JobDelays::Cause::kSample);
  const std::vector<CUgraphNode> chain = ChainOf(process->driver, graph);
  if (!chain.empty() && chain.size() <= kMostNodesOfTwin) {
    std::vector<std::optional<ShapeId>> shapes;
    shapes.reserve(chain.size());
    for (CUgraphNode node : chain) shapes.push_back(OnlyShapeOf(exec, node));
    if (TimedClone clone(process->driver, graph, chain); clone.exec() != nullptr)
      twins.Add(exec, std::make_shared<Twin>(std::move(clone), std::move(shapes), shape));
  }
  twins.Charge(delay.elapsed());
}

void RetireTwin(CUgraphExec exec) {
  if (const std::shared_ptr<Twin> twin = launch_timer->twins().Find(exec)) twin->Retire();
}

bool LaunchTwin(Twin& twin, ShapeId shape, const Call& call, CUstream stream) {
  if (!twin.TakeTurn(SteadyNow())) return false;
  const JobDelays::Timer delay(process->delays, JobDelays::Cause::kSample);
  Counters& thread = call.counters();
  CUstream named = call.Stream(stream);
  const Context context = ContextOf(named);
  if (shape != twin.shape() || MayHaveMissedAChange()) {
    twin.Retire();
    return false;
  }
  if (!context || !TimesLaunches() || IsCapturing(named) || process->on_timeline ||
      LaunchTimer::FollowsTimingEvent(thread) || !launch_timer->HasRoomForTwin(context)) {
    return false;
  }
  const StreamUse use(thread, StreamKey(named, ContextKeyOf(named), thread));
  const Nanos called = SteadyNow();
  if (reinterpret_cast<PFN_cuGraphLaunch_v10000>(call.real())(twin.clone().exec(), stream) !=
      CUDA_SUCCESS) {
    twin.Retire();
    return false;
  }
  twin.NoteLaunched(SteadyNow() - called);
  launch_timer->NoteSpared();
  return true;
}

}  // namespace cupti_exporter
