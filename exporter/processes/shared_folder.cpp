#include "exporter/processes/shared_folder.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "exporter/log.h"
#include "snapshot/layout.h"

namespace cupti_exporter {
namespace {

using namespace std::chrono_literals;

std::size_t CountRows(const wire::SnapshotT& snapshot) {
  constexpr std::size_t kFixedRows = 32;  // What a process or a GPU costs with empty tables.
  std::size_t rows = kFixedRows + snapshot.functions.size() + snapshot.errors.size() +
                     snapshot.sources.size() + snapshot.tree.size() / kMaxLabelBytes;
  for (const auto& gpu : snapshot.gpus) {
    rows += kFixedRows + gpu->kernels.size() + gpu->contexts.size();
  }
  for (const auto& device : snapshot.devices) {
    rows += kFixedRows + device->readings.size() + device->sources.size();
  }
  return rows;
}

// Leaves what the ledgers of devices and shares read.
void KeepOnlyGpuUse(wire::SnapshotT& snapshot) {
  snapshot.functions = decltype(snapshot.functions)();
  for (const auto& gpu : snapshot.gpus) gpu->kernels = decltype(gpu->kernels)();
}

bool InTree(const std::string& tree, const std::string& token) {
  return (':' + tree + ':').find(':' + token + ':') != std::string::npos;
}

}  // namespace

Observation SharedFolder::Observe(Time now) {
  Observation observation;
  observation.time = now;
  observation.one_tree = !options_.tree.empty();
  auto folders = ListUserFolders(options_.directory);
  for (const auto& [owner, names] : folders) {
    const auto [user, added] = users_.try_emplace(owner);
    if (added) user->second.name = UserName(owner);
    user->second.root = owner == 0;
  }
  const auto publishing = std::count_if(
      users_.begin(), users_.end(), [](const auto& user) { return !user.second.entries.empty(); });
  const std::size_t share = options_.max_rows / std::max<std::size_t>(publishing, 1);
  for (auto& [owner, user] : users_) {
    List(owner, folders[owner], user, now);
    Serve(user, std::min(share, options_.max_rows_per_user), observation);
    user.folders.clear();
  }
  observation.rejected_files = rejected_files_;
  return observation;
}

void SharedFolder::List(uid_t owner, const std::vector<std::string>& folders, User& user,
                        Time now) const {
  for (auto& [key, entry] : user.entries) entry.on_disk.reset();
  for (const std::string& name : folders) {
    Descriptor folder = OpenUserFolder(options_.directory + '/' + name, owner);
    if (!folder) continue;
    const FolderListing listing = ListFiles(folder.get(), owner);
    for (const auto& [stem, version] : listing.snapshots) {
      user.entries[{name, stem}].on_disk = version;
    }
    if (options_.remove_leftovers) {
      // Never a young one: a writer makes its lock file a moment before it locks it.
      const Time before = now - std::max<std::chrono::nanoseconds>(options_.linger, kTreeRetention);
      for (const std::string& stem : listing.strays) RemoveLeftovers(folder.get(), stem, before);
      for (const std::string& lease : listing.leases) RemoveOldLease(folder.get(), lease, now);
    }
    user.folders.emplace(name, std::move(folder));
  }
}

void SharedFolder::UpdateLiveness(int folder, const std::string& stem, Entry& entry, Time now) {
  const bool unchanged = !entry.on_disk || entry.on_disk == entry.handled;
  if (entry.ended && unchanged) return;
  const WriterLock lock = ProbeWriterLock(folder, stem);
  if (lock == WriterLock::kHeld) {
    entry.last_locked = now;
    entry.ended.reset();
    return;
  }
  if (!entry.last_locked) {
    entry.ended = entry.on_disk ? std::min(entry.on_disk->modified, now) : now;
    return;
  }
  if (lock == WriterLock::kMissing && entry.process.snapshot) {
    // Someone deleted the files. A live writer remakes them with its next snapshot.
    const std::chrono::nanoseconds interval(
        std::min<std::uint64_t>(entry.process.snapshot->interval_ns, 3600 * std::nano::den));
    if (now < *entry.last_locked + 2 * interval + kLongestPoll) return;
  }
  entry.ended = now;
  // It may have published once more between the listing and its death.
  if (entry.on_disk && entry.process.snapshot) entry.handled.reset();
}

void SharedFolder::Serve(User& user, std::size_t room, Observation& observation) {
  const Time now = observation.time;
  const auto folder_of = [&](const FolderAndStem& key) {
    const auto found = user.folders.find(key.first);
    return found != user.folders.end() ? found->second.get() : -1;
  };
  std::vector<std::pair<const FolderAndStem, Entry>*> order;
  for (auto& pair : user.entries) {
    if (pair.second.foreign) continue;
    UpdateLiveness(folder_of(pair.first), pair.first.second, pair.second, now);
    order.push_back(&pair);
  }
  // When room runs out, outsiders come last; the live come first, then the latest to end, then
  // those already served.
  const auto claim = [](const Entry& entry) {
    return std::tuple(!entry.process.outsider, entry.ended.value_or(Time::max()),
                      entry.process.snapshot != nullptr);
  };
  std::stable_sort(order.begin(), order.end(),
                   [&](auto* a, auto* b) { return claim(a->second) > claim(b->second); });

  for (auto* pair : order) {
    auto& [key, entry] = *pair;
    if (entry.on_disk && entry.on_disk != entry.handled) {
      entry.handled = entry.on_disk;
      if (room > 0) {
        Read(folder_of(key), key, entry, now);
      } else if (!entry.process.snapshot) {
        Reject(key, Rejection::kOverLimit);
      }
    }
    if (entry.process.snapshot) {
      entry.process.user = user.name;
      entry.process.up = !entry.ended;
      entry.process.of_root = user.root;
      if (entry.ended && (entry.process.outsider || now - *entry.ended >= options_.linger)) {
        observation.departed.push_back(entry.process);
        Forget(entry);
      } else if (entry.rows > room) {
        room = 0;
        Reject(key, Rejection::kOverLimit);
        Forget(entry);
      } else {
        room -= entry.rows;
        observation.Add(entry.process);
      }
    }
    if (options_.remove_leftovers && entry.on_disk && entry.ended) {
      const auto retention = std::max<std::chrono::nanoseconds>(
          options_.linger, entry.in_a_tree ? kTreeRetention : 0s);
      if (now - *entry.ended >= retention) RemoveLeftovers(folder_of(key), key.second, now);
    }
  }
  std::erase_if(user.entries, [](const auto& pair) {
    return !pair.second.on_disk && !pair.second.process.snapshot;
  });
}

// After a rejection the last good snapshot, if any, is still served.
void SharedFolder::Read(int folder, const FolderAndStem& key, Entry& entry, Time now) {
  const std::string name = key.second + std::string(kSnapshotSuffix);
  ReadResult result = ReadSnapshot(folder, name);
  if (!result.snapshot) {
    // Another exporter may have cleaned it away since the listing.
    const bool gone =
        faccessat(folder, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT;
    if (!gone) Reject(key, result.rejection);
    return;
  }
  if (result.snapshot->process_id != key.second) return Reject(key, Rejection::kCorrupt);
  const bool outsider = !options_.tree.empty() && !InTree(result.snapshot->tree, options_.tree);
  entry.foreign = outsider && !options_.with_outsiders;
  if (entry.foreign) return Forget(entry);
  entry.process.outsider = outsider;
  if (outsider) KeepOnlyGpuUse(*result.snapshot);

  if (entry.process.id.empty()) {
    // Ids are public, so another user can copy one. Neither may hide the other.
    entry.process.id = ids_.contains(key.second) ? key.second + '-' + key.first : key.second;
    if (!ids_.insert(entry.process.id).second) {
      entry.process.id.clear();
      return Reject(key, Rejection::kCorrupt);
    }
  }
  entry.process.written = entry.on_disk ? std::min(entry.on_disk->modified, now) : now;
  if (result.snapshot->exited && !entry.ended) entry.ended = entry.process.written;
  entry.in_a_tree = !result.snapshot->tree.empty();
  entry.rows = CountRows(*result.snapshot);
  entry.process.snapshot = std::move(result.snapshot);
}

void SharedFolder::Reject(const FolderAndStem& key, Rejection rejection) {
  const auto reason = static_cast<std::size_t>(rejection);
  ++rejected_files_[reason];
  Log(LogLevel::kDebug, "skipped " + options_.directory + '/' + key.first + '/' + key.second +
                            std::string(kSnapshotSuffix) + ": " +
                            std::string(kRejectionNames[reason]));
}

void SharedFolder::Forget(Entry& entry) {
  ids_.erase(entry.process.id);
  entry.process = {};
}

}  // namespace cupti_exporter
