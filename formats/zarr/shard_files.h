#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "formats/zarr/chunking.h"

namespace restride {

/// The shards of one array. Chunks are appended as they come, and the last one of a shard brings
/// its index. Every shard may be incomplete at once, so only writers hold files open.
class ShardFiles {
 public:
  /// One thread's access.
  class Writer {
   public:
    explicit Writer(ShardFiles& shards) : shards_(shards) {}

    /// Stores the chunk whose first element is at `origin`. No bytes stand for the fill value.
    void put(const Dims& origin, std::span<const std::byte> bytes);
    /// Reports what the file system has held back.
    void close();

   private:
    ShardFiles& shards_;
    std::string key_;
    Descriptor file_;
  };

  /// Errors carry `name`.
  ShardFiles(std::string folder, std::string name, const Dims& shape, const ZarrChunking& chunking)
      : folder_(std::move(folder)), name_(std::move(name)), shape_(shape), chunking_(chunking) {}

 private:
  struct Shard {
    /// Each chunk's offset and length.
    std::vector<std::int64_t> index;
    std::int64_t size = 0;
    std::int64_t missing_chunks = 0;
  };

  /// Where a chunk goes.
  struct Place {
    std::string key = "c";
    std::int64_t entry = 0;
    /// Those of its shard that lie inside the array.
    std::int64_t shard_chunks = 1;
  };

  Place locate(const Dims& origin) const;
  /// Makes room for a chunk, and returns the shard as it was. The index comes along when complete.
  Shard claim(const Place& place, std::int64_t bytes);

  std::string folder_;
  std::string name_;
  Dims shape_;
  ZarrChunking chunking_;
  std::mutex mutex_;
  std::map<std::string, Shard> incomplete_;
};

/// Opens a file of a store for writing, making it and its folders if need be. Errors carry `name`.
Descriptor open_in_store(const std::string& path, const std::string& name);

/// Closes a written file. NFS reports a full disk or quota only then.
void close_written(Descriptor& file);

}  // namespace restride
