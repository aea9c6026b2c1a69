#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace cupti_exporter {

// Threads started in this scope, ours or a library's, take no signal meant for the job.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// `body` must let no exception out. The thread is never joined: exit must not wait on a driver.
template <typename Body>
void StartBackgroundThread(Body body) {
  const SignalsBlocked blocked;
  std::thread([body = std::move(body)] {
    pthread_setname_np(pthread_self(), "cupti-exporter");
    body();
  }).detach();
}

}  // namespace cupti_exporter
