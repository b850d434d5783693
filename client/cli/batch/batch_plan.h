#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/arguments/invocation.h"
#include "client/cli/routes/route.h"

namespace restride::cli {

/// One stack of a batch.
struct BatchItem {
  std::string input;
  bool is_folder = false;
  /// The output's path within the output folder, with no extension.
  std::string stem;
  /// All that it is known to read, and their total size.
  std::vector<std::string> files;
  std::int64_t bytes = 0;
  /// Why it cannot be converted, if that is known already.
  std::string error;
};

/// Whether every other stack would fail in the same way.
bool ends_the_batch(const std::exception& failure);

/// The stacks that the inputs stand for, each once. An input that is missing, unreadable or holds
/// no TIFF is an item with an error.
std::vector<BatchItem> list_stacks(const Invocation& invocation, const Route& route, int threads);

/// The shard's items, in their order. Every shard works out the same split, into about equal bytes.
std::vector<BatchItem> take_shard(std::vector<BatchItem> items, Shard shard);

}  // namespace restride::cli
