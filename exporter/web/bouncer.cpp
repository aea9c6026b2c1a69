#include "exporter/web/bouncer.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <charconv>

#include "snapshot/descriptor.h"
#include "snapshot/folder_names.h"

namespace cupti_exporter {
namespace {

constexpr std::chrono::milliseconds kBouncerRound(10);
constexpr std::uint32_t kMillisecondsToAsk = 500;
constexpr std::uint32_t kMillisecondsToRead = 1000;

bool IsOnPort(int socket, int port) {
  sockaddr_in address{};
  socklen_t length = sizeof address;
  return getsockname(socket, reinterpret_cast<sockaddr*>(&address), &length) == 0 &&
         address.sin_family == AF_INET && ntohs(address.sin_port) == port;
}

void EndIfIdle(int descriptor, int port) {
  if (!IsOnPort(descriptor, port)) return;
  // A copy, because its worker may close the number and another file take it.
  const Descriptor socket(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  tcp_info info{};
  socklen_t length = sizeof info;
  int unsent = 0;
  if (!IsOnPort(socket.get(), port) ||
      getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length) != 0 ||
      info.tcpi_state == TCP_LISTEN || ioctl(socket.get(), SIOCOUTQ, &unsent) != 0) {
    return;
  }
  // Until the first byte of the answer this is the connection's age, its time in the backlog too.
  const std::uint32_t quiet = info.tcpi_last_data_sent;
  if (unsent > 0 && quiet >= kMillisecondsToRead) {
    shutdown(socket.get(), SHUT_RDWR);
  } else if (quiet >= kMillisecondsToAsk) {
    // A request that has arrived can still be read and answered, however long it waits its turn.
    shutdown(socket.get(), SHUT_RD);
  }
}

// CivetWeb does not show its sockets.
void EndIdleConnections(int port) {
  const Descriptor descriptors(open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ForEachName(descriptors.get(), [&](std::string_view name) {
    int descriptor = -1;
    std::from_chars(name.data(), name.data() + name.size(), descriptor);
    EndIfIdle(descriptor, port);
    return true;
  });
}

}  // namespace

Bouncer::~Bouncer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Bouncer::Start(int port) { thread_ = std::thread(&Bouncer::Watch, this, port); }

void Bouncer::Enter() {
  const std::lock_guard lock(mutex_);
  if (++taken_ >= workers_) changed_.notify_one();
}

void Bouncer::Leave() {
  const std::lock_guard lock(mutex_);
  --taken_;
}

void Bouncer::Watch(int port) {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || taken_ >= workers_; });
      if (stopping_) return;
    }
    EndIdleConnections(port);
    std::this_thread::sleep_for(kBouncerRound);
  }
}

}  // namespace cupti_exporter
