#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

namespace restride {

/// Calls `work` with each index below `count`, starting them in order. Rethrows what it throws.
void for_each_index(std::size_t count, int threads, const std::function<void(std::size_t)>& work);

/// The same for calls that may wait for storage. They run on this thread until one takes longer
/// than `patience`, so cached data costs no hand-over; from then on, up to `concurrency` overlap.
/// Rethrows the error of the lowest index.
void overlap_if_slow(std::size_t count, int concurrency, std::chrono::nanoseconds patience,
                     const std::function<void(std::size_t)>& work);

}  // namespace restride
