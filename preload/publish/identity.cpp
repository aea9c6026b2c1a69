#include "preload/publish/identity.h"

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "snapshot/descriptor.h"
#include "snapshot/label.h"

namespace cupti_exporter {
namespace {

std::string FileName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// python, python3.13t and so on. Another program's first argument is no script.
bool IsPython(std::string_view program) {
  constexpr std::string_view kPython = "python";
  return program.starts_with(kPython) &&
         program.find_first_not_of("0123456789.dmtw", kPython.size()) == std::string_view::npos;
}

// Empty if Python runs code from -c or its input.
std::string PythonTarget(std::span<const std::string> arguments) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& argument = arguments[at];
    if (argument == "-") break;
    if (!argument.starts_with('-')) return FileName(argument);
    if (argument == "--") return at + 1 < arguments.size() ? FileName(arguments[at + 1]) : "";
    if (argument.starts_with("--")) {
      if (argument == "--check-hash-based-pycs") ++at;
      continue;
    }
    // Short options run together until one that takes a value, which is attached or comes next.
    const std::size_t option = argument.find_first_of("cmWX");
    if (option == std::string::npos) continue;
    if (argument[option] == 'c') break;
    std::string value = argument.substr(option + 1);
    if (value.empty() && ++at < arguments.size()) value = arguments[at];
    if (argument[option] == 'm') return value;
  }
  return {};
}

std::string ProcessName(std::span<const std::string> command_line) {
  if (command_line.empty()) return "unknown";
  // A process that has retitled itself may have its whole command line in the first word.
  const std::string& first = command_line.front();
  const bool may_be_path = command_line.size() > 1 && first.find('/') < first.find(' ');
  const std::string program = FileName(first.substr(0, first.find(may_be_path ? " -" : " ")));
  const std::string target = IsPython(program) ? PythonTarget(command_line.subspan(1)) : "";
  return target.empty() ? program : target;
}

std::vector<std::string> ReadCommandLine() {
  std::array<char, 4096> bytes{};
  const Descriptor file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  const ssize_t size = read(file.get(), bytes.data(), bytes.size() - 1);
  std::vector<std::string> words;
  for (ssize_t at = 0; at < size && bytes[at] != 0;) {
    at += static_cast<ssize_t>(words.emplace_back(&bytes[at]).size()) + 1;
  }
  return words;
}

}  // namespace

Identity Identify(const Settings& settings, std::span<const std::string> command_line,
                  const std::function<const char*(const char*)>& variable) {
  const auto first_set = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const char* value = variable(name);
      // "none" is what torchrun sets when it was given no id.
      if (value != nullptr && *value != 0 && std::string_view(value) != "none")
        return ToLabel(value);
    }
    return std::string();
  };
  Identity identity;
  identity.process = ToLabel(ProcessName(command_line));
  identity.workload = ToLabel(settings.workload);
  if (identity.workload.empty())
    identity.workload = first_set({"SLURM_JOB_NAME", "PBS_JOBNAME", "LSB_JOBNAME"});
  if (identity.workload.empty()) identity.workload = identity.process;
  identity.job_id = first_set({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"});
  identity.run_id = ToLabel(settings.run_id);
  if (identity.run_id.empty()) identity.run_id = identity.job_id;
  if (identity.run_id.empty()) identity.run_id = first_set({"TORCHELASTIC_RUN_ID"});
  identity.rank = first_set({"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"});
  return identity;
}

Identity IdentifyThisProcess(const Settings& settings) {
  return Identify(settings, ReadCommandLine(), std::getenv);
}

}  // namespace cupti_exporter
