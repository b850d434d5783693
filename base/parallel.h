#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

namespace restride {

/// Calls `work` with each index below `count`, starting them in order. Rethrows what it throws.
void for_each_index(std::size_t count, int threads, const std::function<void(std::size_t)>& work);

/// The same for calls that wait for storage, up to `concurrency` at once. This thread takes part,
/// so calls may nest. Rethrows the error of the lowest index.
void overlap(std::size_t count, int concurrency, const std::function<void(std::size_t)>& work);

/// The same for calls that may wait. They run on this thread until one takes longer than
/// `patience`, so cached data costs no hand-over.
void overlap_if_slow(std::size_t count, int concurrency, std::chrono::nanoseconds patience,
                     const std::function<void(std::size_t)>& work);

}  // namespace restride
