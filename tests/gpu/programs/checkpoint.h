// The native programs' side of the protocol that ../known_answers.py describes.
#pragma once

#include <cstdio>
#include <map>
#include <string>

// A failed call does not stop the program, so that one run shows every phase's result.
#define CHECK(call) NoteResult(static_cast<int>(call), #call, __LINE__)

inline int exit_status = 0;

inline void NoteResult(int result, const char* call, int line) {
  if (result == 0) return;
  std::fprintf(stderr, "line %d: %s gave error %d\n", line, call, result);
  exit_status = 1;
}

// What the program has done since its last checkpoint. For the main thread only.
class Changes {
 public:
  void Add(const std::string& quantity, long long amount) { amounts_[quantity] += amount; }

  void Launched(const std::string& kernel, long long times) {
    Add("launches", times);
    Add("launches:" + kernel, times);
  }

  void Copied(const std::string& direction, long long bytes, long long times = 1) {
    Add("copies:" + direction, times);
    Add("bytes:" + direction, bytes * times);
  }

  // Returns when the test has looked at the metrics.
  void Checkpoint(const char* name) {
    std::printf(R"({"checkpoint": "%s", "others_unchanged": true, "changes": {)", name);
    const char* separator = "";
    for (const auto& [quantity, amount] : amounts_) {
      std::printf(R"(%s"%s": %lld)", separator, quantity.c_str(), amount);
      separator = ", ";
    }
    std::puts("}}");
    std::fflush(stdout);
    amounts_.clear();
    std::getchar();
  }

 private:
  std::map<std::string, long long> amounts_;
};
