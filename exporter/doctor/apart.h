#pragma once

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace cupti_exporter {

// what() is a phrase without a subject, such as "gave no answer in 20 s".
struct NoAnswer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs `task` in a child process, which may stall or crash at no cost to this one, and returns what
// it printed and returned. Throws NoAnswer, or std::runtime_error with the text of the task's own
// exception. The caller must have no other thread, and must not have started CUDA or NVML.
std::string Apart(std::chrono::nanoseconds patience, const std::function<std::string()>& task);

// For an answer that is a list.
std::vector<std::string> LinesOf(const std::string& text);

}  // namespace cupti_exporter
