#include "formats/opening.h"

#include "base/box.h"
#include "base/fail.h"
#include "base/text.h"

namespace restride {

void check_metadata_size(std::int64_t bytes, std::string_view path, const InputLimits& limits) {
  if (bytes <= limits.max_metadata_bytes) return;
  fail(ErrorCode::kLimitExceeded, "{} has {} of metadata, past the metadata limit of {}", path,
       format_bytes(bytes), format_bytes(limits.max_metadata_bytes));
}

void check_rank(std::size_t rank, std::string_view path) {
  if (rank <= kMaxRank) return;
  fail(ErrorCode::kLimitExceeded, "{} gives a stack of {} axes, past the limit of {}", path, rank,
       kMaxRank);
}

}  // namespace restride
