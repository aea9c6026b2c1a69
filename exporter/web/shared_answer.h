#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace cupti_exporter {

// In pieces: growing one string to many megabytes would cost more than filling it.
using Body = std::vector<std::string>;

// Requests that wait together get one answer, so a crowd costs little more time or memory than one
// client. None gets an answer that was begun before it asked. Any thread may call it.
class SharedAnswer {
 public:
  template <typename Make>
  std::shared_ptr<const Body> Get(Make make) {
    const std::uint64_t ticket = ++asked_;
    const std::lock_guard lock(mutex_);
    ++admitted_;
    if (!latest_ || ticket > covered_) {
      latest_.reset();
      covered_ = asked_;
      latest_ = std::make_shared<const Body>(make());
    }
    return admitted_ == asked_ ? std::move(latest_) : latest_;
  }

 private:
  std::atomic<std::uint64_t> asked_ = 0;
  std::mutex mutex_;
  std::uint64_t admitted_ = 0;
  std::uint64_t covered_ = 0;           // The last ticket from before `latest_` was begun.
  std::shared_ptr<const Body> latest_;  // Kept only while others wait.
};

}  // namespace cupti_exporter
