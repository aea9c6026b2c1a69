#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "exporter/processes/folder_listing.h"
#include "exporter/processes/observation.h"

namespace cupti_exporter {

// How often anything that must see every process looks at the folder, at the least.
inline constexpr std::chrono::seconds kLongestPoll{1};

// The files of a process under `run` stay this long whatever the linger, so that `run` sees them.
inline constexpr std::chrono::seconds kTreeRetention = 4 * kLongestPoll;

// Follows the processes that publish to the folder. It reads a file again only when it changed.
class SharedFolder : public ProcessSource {
 public:
  struct Options {
    std::string directory;
    std::chrono::nanoseconds linger{};
    bool remove_leftovers = false;
    std::string tree{};           // If set, only the descendants of the `run` with this token.
    bool with_outsiders = false;  // Also what those outside the tree do with GPUs, while they live.
    // Memory is bounded by table rows. Users with files get equal shares of the total.
    std::size_t max_rows = 1'000'000;
    std::size_t max_rows_per_user = 400'000;
  };

  explicit SharedFolder(Options options) : options_(std::move(options)) {}

  Observation Observe(Time now) override;

 private:
  struct Entry {
    Process process;  // Without a snapshot if it was rejected, or has departed.
    std::size_t rows = 0;
    std::optional<FileVersion> on_disk;
    std::optional<FileVersion> handled;  // The version last read or refused.
    std::optional<Time> ended;
    std::optional<Time> last_locked;
    bool in_a_tree = false;
    bool foreign = false;  // Outside Options::tree, and not followed.
  };
  using FolderAndStem = std::pair<std::string, std::string>;
  struct User {
    std::string name;
    bool root = false;
    std::map<std::string, Descriptor> folders;  // Open during one observation only.
    std::map<FolderAndStem, Entry> entries;
  };

  void List(uid_t owner, const std::vector<std::string>& folders, User& user, Time now) const;
  static void UpdateLiveness(int folder, const std::string& stem, Entry& entry, Time now);
  void Serve(User& user, std::size_t room, Observation& observation);
  void Read(int folder, const FolderAndStem& key, Entry& entry, Time now);
  void Reject(const FolderAndStem& key, Rejection rejection);
  void Forget(Entry& entry);

  Options options_;
  std::map<uid_t, User> users_;
  std::set<std::string> ids_;
  decltype(Observation::rejected_files) rejected_files_{};
};

}  // namespace cupti_exporter
