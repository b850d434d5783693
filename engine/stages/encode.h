#pragma once

#include <cstddef>
#include <span>

#include "plan/stages.h"

namespace restride {

/// The stored bytes of each chunk of a dense block, as `Block::chunks` wants them. They lie in
/// `work`, which has the encoder's room, or still in the block.
std::span<const std::span<const std::byte>> encode_chunks(const ChunkEncoder& encoder, DType type,
                                                          const Dims& extent,
                                                          std::span<const std::byte> block,
                                                          std::span<std::byte> work);

}  // namespace restride
