#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

namespace cupti_exporter {

// CivetWeb gives each connection a worker before it has sent a byte, so a few silent clients could
// keep every scrape waiting. While all workers are taken, this ends the connections that only hold
// one. Any thread may call it.
class Bouncer {
 public:
  explicit Bouncer(int workers) : workers_(workers) {}
  Bouncer(const Bouncer&) = delete;
  Bouncer& operator=(const Bouncer&) = delete;
  ~Bouncer();

  // Call it once, with the server's port.
  void Start(int port);

  // A worker has taken a connection, or is done with one.
  void Enter();
  void Leave();

 private:
  void Watch(int port);

  const int workers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int taken_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace cupti_exporter
