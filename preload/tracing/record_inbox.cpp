#include "preload/tracing/record_inbox.h"

#include <cstdlib>
#include <optional>
#include <unordered_map>
#include <utility>

#include "preload/hooks/entry_points.h"

namespace cupti_exporter {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{256} << 10;
constexpr std::size_t kMaxSpareBuffers = 16;
constexpr std::size_t kMaxWaitingRecords = std::size_t{1} << 19;

// CUPTI's callbacks carry no pointer of ours.
RecordInbox* the_inbox = nullptr;

std::optional<Direction> DirectionOf(std::uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return Direction::kHostToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return Direction::kDeviceToHost;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
      return Direction::kDeviceToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return Direction::kPeer;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return Direction::kHostToHost;
    default:
      return std::nullopt;
  }
}

// Reads the records of one buffer. CUPTI emits only the newest form of each struct, but the fields
// read here keep their offsets from CUDA 12.0 on.
struct BufferReading {
  Shapes& shapes;
  Nanos longest_possible;

  std::vector<Record> records{};
  std::vector<std::pair<std::uint32_t, std::uint64_t>> runtime_calls{};
  std::uint64_t rejected = 0;
  std::unordered_map<const char*, std::uint32_t> name_ids{};

  // A time of zero means that CUPTI does not know it.
  template <typename Activity>
  bool Possible(const Activity& activity) const {
    return activity.start != 0 && activity.end >= activity.start &&
           activity.end - activity.start <= static_cast<std::uint64_t>(longest_possible);
  }

  template <typename Activity>
  void Keep(const Activity& activity, Shape::Kind kind, std::uint64_t size, std::uint32_t subject) {
    if (!Possible(activity) || activity.deviceId >= kMaxGpus) {
      ++rejected;
      return;
    }
    const Shape shape{kind, static_cast<std::uint8_t>(activity.deviceId), SizeClass(size),
                      activity.graphId != 0, subject};
    records.push_back({static_cast<Nanos>(activity.start), static_cast<Nanos>(activity.end),
                       shapes.Id(shape), activity.correlationId});
  }

  void Kernel(const CUpti_ActivityKernel9& kernel) {
    const auto [name, added] = name_ids.try_emplace(kernel.name, Shapes::kUnnamed);
    if (added && kernel.name != nullptr) name->second = shapes.NameId(kernel.name);
    std::uint64_t threads = 1;
    for (const std::int32_t extent :
         {kernel.gridX, kernel.gridY, kernel.gridZ, kernel.blockX, kernel.blockY, kernel.blockZ}) {
      threads *= static_cast<std::uint32_t>(extent);
    }
    Keep(kernel, Shape::Kind::kKernel, threads, name->second);
  }

  template <typename Activity>
  void Copy(const Activity& copy) {
    const std::optional<Direction> direction = DirectionOf(copy.copyKind);
    if (!direction) {
      ++rejected;
      return;
    }
    Keep(copy, Shape::Kind::kCopy, copy.bytes, static_cast<std::uint32_t>(*direction));
  }

  void RuntimeCall(const CUpti_ActivityAPI& call) {
    if (Possible(call)) {
      runtime_calls.emplace_back(call.cbid, call.end - call.start);
    } else {
      ++rejected;
    }
  }

  void Read(const CUpti_Activity* activity) {
    switch (activity->kind) {
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return Kernel(*reinterpret_cast<const CUpti_ActivityKernel9*>(activity));
      case CUPTI_ACTIVITY_KIND_MEMCPY:
        return Copy(*reinterpret_cast<const CUpti_ActivityMemcpy5*>(activity));
      case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return Copy(*reinterpret_cast<const CUpti_ActivityMemcpyPtoP4*>(activity));
      case CUPTI_ACTIVITY_KIND_MEMSET:
        return Keep(*reinterpret_cast<const CUpti_ActivityMemset4*>(activity), Shape::Kind::kMemset,
                    0, 0);
      case CUPTI_ACTIVITY_KIND_RUNTIME:
        return RuntimeCall(*reinterpret_cast<const CUpti_ActivityAPI*>(activity));
      default:
        return;
    }
  }
};

}  // namespace

RecordInbox::RecordInbox(const Cupti& cupti, Shapes& shapes) : cupti_(cupti), shapes_(shapes) {
  spare_.reserve(kMaxSpareBuffers);
  the_inbox = this;
  const CUptiResult result = cupti.registerCallbacks(
      [](std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
        *max_records = 0;
        the_inbox->Lend(buffer, size);
      },
      [](CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t valid_bytes) {
        the_inbox->Receive(buffer, valid_bytes);
      });
  if (result != CUPTI_SUCCESS) {
    throw Unavailable("cupti_refused",
                      "CUPTI refused to attach, with error " + std::to_string(result));
  }
}

// Declining a request crashes CUPTI before 12.9, so what is bounded is the records, not these.
void RecordInbox::Lend(std::uint8_t** buffer, std::size_t* size) noexcept {
  std::uint8_t* block = nullptr;
  if (const std::lock_guard lock(spare_mutex_); !spare_.empty()) {
    block = spare_.back();
    spare_.pop_back();
  }
  if (block == nullptr) block = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *buffer = block;
  *size = block != nullptr ? kBufferBytes : 0;
}

void RecordInbox::Receive(std::uint8_t* buffer, std::size_t valid_bytes) noexcept {
  if (buffer == nullptr) return;
  try {
    Read(buffer, valid_bytes);
  } catch (const std::bad_alloc&) {
    const std::lock_guard lock(mutex_);
    tally_.dropped += valid_bytes / sizeof(CUpti_ActivityKernel9) + 1;
  }
  const std::lock_guard lock(spare_mutex_);
  if (spare_.size() < kMaxSpareBuffers) {
    spare_.push_back(buffer);
  } else {
    std::free(buffer);
  }
}

void RecordInbox::Read(std::uint8_t* buffer, std::size_t valid_bytes) {
  BufferReading reading{shapes_, SteadyNow() - opened_ + kSecond};
  CUpti_Activity* activity = nullptr;
  while (valid_bytes > 0 && cupti_.getNextRecord(buffer, valid_bytes, &activity) == CUPTI_SUCCESS) {
    reading.Read(activity);
  }
  std::size_t dropped = 0;
  cupti_.getNumDroppedRecords(nullptr, 0, &dropped);  // Reading resets it.

  const std::lock_guard lock(mutex_);
  tally_.records += reading.records.size() + reading.runtime_calls.size() + reading.rejected;
  tally_.rejected += reading.rejected;
  tally_.dropped += dropped;
  for (const auto& [id, duration] : reading.runtime_calls) runtime_calls_[id].Add(duration);
  if (records_.size() >= kMaxWaitingRecords) {
    tally_.dropped += reading.records.size();
  } else {
    records_.insert(records_.end(), reading.records.begin(), reading.records.end());
  }
}

std::vector<Record> RecordInbox::Take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(records_, {});
}

RecordTally RecordInbox::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

std::map<std::string, Durations> RecordInbox::RuntimeCalls() const {
  std::unique_lock lock(mutex_);
  const std::map<std::uint32_t, Durations> by_id = runtime_calls_;
  lock.unlock();
  std::map<std::string, Durations> by_name;
  for (const auto& [id, durations] : by_id) {
    const char* name = nullptr;
    cupti_.getCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, id, &name);
    by_name[std::string(name != nullptr ? WithoutAbiSuffix(name) : kOtherLabel)].Add(durations);
  }
  return by_name;
}

}  // namespace cupti_exporter
