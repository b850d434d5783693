#pragma once

#include <map>
#include <mutex>

#include "restride/client.h"
#include "store/store.h"

namespace restride::cli {

/// A daemon's paths, to be walked, and read a little at a time. A listing answers for all of its
/// entries.
class DaemonFiles final : public Store {
 public:
  explicit DaemonFiles(const Client& client) : client_(client) {}

  FileStatus status(const std::string& path) const override;
  std::shared_ptr<const File> open(const std::string& path) const override;
  std::vector<std::string> list(const std::string& folder) const override;

 private:
  const Client& client_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, FileStatus> listed_;
  mutable std::map<std::string, int> questions_by_folder_;
};

}  // namespace restride::cli
