#include "preload/identity/lineage.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "snapshot/clock.h"
#include "snapshot/proc_files.h"

namespace cupti_exporter {
namespace {

// python, python3.13t and so on. Another program's first argument is no script.
bool IsPython(std::string_view program) {
  constexpr std::string_view kPython = "python";
  return program.starts_with(kPython) &&
         program.find_first_not_of("0123456789.dmtw", kPython.size()) == std::string_view::npos;
}

// The script or module; -c or - if Python runs code from there; empty if it is interactive.
std::string PythonTarget(std::span<const std::string> arguments) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& argument = arguments[at];
    if (argument == "-") return argument;
    if (!argument.starts_with('-')) return FileName(argument);
    if (argument == "--") return at + 1 < arguments.size() ? FileName(arguments[at + 1]) : "";
    if (argument.starts_with("--")) {
      if (argument == "--check-hash-based-pycs") ++at;
      continue;
    }
    // Short options run together until one that takes a value, which is attached or comes next.
    const std::size_t option = argument.find_first_of("cmWX");
    if (option == std::string::npos) continue;
    if (argument[option] == 'c') return "-c";
    std::string value = argument.substr(option + 1);
    if (value.empty() && ++at < arguments.size()) value = arguments[at];
    if (argument[option] == 'm') return value;
  }
  return {};
}

std::string Executable(std::span<const std::string> command_line) {
  if (command_line.empty()) return "unknown";
  // A process that has retitled itself may have its whole command line in the first word.
  const std::string& first = command_line.front();
  const bool may_be_path = command_line.size() > 1 && first.find('/') < first.find(' ');
  return FileName(first.substr(0, first.find(may_be_path ? " -" : " ")));
}

}  // namespace

std::string FileName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string ProgramName(std::span<const std::string> command_line) {
  std::string program = Executable(command_line);
  // Ray Train v1 names its tasks so, and between them its workers have their class's name.
  if (program.starts_with("ray::_RayTrainWorker__")) return "ray::RayTrainWorker";
  // Ray puts the method that an actor is running after its class.
  if (program.starts_with("ray::")) return program.substr(0, program.find('.'));
  const std::string target = IsPython(program) ? PythonTarget(command_line.subspan(1)) : "";
  if (target == "-c" || target == "-") return "python " + target;
  return target.empty() ? program : target;
}

std::string ScriptName(std::span<const std::string> command_line) {
  if (command_line.size() < 2) return {};
  const std::string program = Executable(command_line);
  if (program == "bash" || program == "sh" || program == "zsh") {
    return command_line[1].ends_with(".sh") ? FileName(command_line[1]) : "";
  }
  const std::string target = IsPython(program) ? PythonTarget(command_line.subspan(1)) : "";
  return target.starts_with('-') ? "" : target;
}

bool RunsOtherPrograms(std::string_view program) {
  constexpr auto kPrograms = std::to_array<std::string_view>({"sh",
                                                              "bash",
                                                              "dash",
                                                              "zsh",
                                                              "ksh",
                                                              "csh",
                                                              "tcsh",
                                                              "fish",
                                                              "ipython",
                                                              "jupyter",
                                                              "julia",
                                                              "Rscript",
                                                              "env",
                                                              "time",
                                                              "timeout",
                                                              "nice",
                                                              "nohup",
                                                              "stdbuf",
                                                              "numactl",
                                                              "taskset",
                                                              "srun",
                                                              "mpirun",
                                                              "mpiexec",
                                                              "mpiexec.hydra",
                                                              "torchrun",
                                                              "accelerate",
                                                              "deepspeed",
                                                              "horovodrun",
                                                              "ray",
                                                              "conda",
                                                              "mamba",
                                                              "micromamba",
                                                              "uv",
                                                              "pixi",
                                                              "poetry",
                                                              "pipenv",
                                                              "singularity",
                                                              "apptainer",
                                                              "enroot",
                                                              "shifter",
                                                              "podman",
                                                              "docker",
                                                              "nsys",
                                                              "ncu",
                                                              "compute-sanitizer",
                                                              "cupti-exporter"});
  return IsPython(program) || std::ranges::count(kPrograms, program) > 0;
}

bool IsSpawned(std::span<const std::string> command_line) {
  return ProgramName(command_line) == "python -c" &&
         std::ranges::any_of(command_line, [](const std::string& word) {
           return word.starts_with("from multiprocessing.spawn ") ||
                  word.find("from multiprocessing.forkserver ") != std::string::npos;
         });
}

std::vector<std::string> ReadCommandLine(const std::string& pid) {
  return WordsOf(ReadStartOf("/proc/" + pid + "/cmdline", 4096), '\0');
}

Lineage ReadLineage() {
  constexpr std::size_t kDeepest = 8;
  Lineage lineage;
  for (std::string pid = "self"; lineage.size() < kDeepest;) {
    const std::optional<ProcStat> stat = ReadProcStat(pid);
    if (!stat) break;
    Ancestor& ancestor =
        lineage.emplace_back(Ancestor{ReadCommandLine(pid), stat->pid, stat->Birth()});
    // The end of that tick, so that no sum of its time exceeds its life.
    const Nanos since_boot = (stat->start_ticks + 1) * (kSecond / sysconf(_SC_CLK_TCK));
    ancestor.started = SteadyNow() - std::max<Nanos>(ReadClock(CLOCK_BOOTTIME) - since_boot, 0);
    ancestor.given_local_rank = std::ranges::any_of(
        WordsOf(ReadStartOf("/proc/" + pid + "/environ", 262144), '\0'),
        [](const std::string& entry) {
          return entry.starts_with("LOCAL_RANK=") || entry.starts_with("MPI_LOCALRANKID=");
        });
    pid = stat->parent;
  }
  if (lineage.empty()) lineage.push_back({{}, std::to_string(getpid()), std::to_string(WallNow())});
  return lineage;
}

}  // namespace cupti_exporter
