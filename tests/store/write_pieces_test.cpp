#include "store/write_pieces.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "base/parallel.h"

namespace restride {
namespace {

TEST(WritePieces, ThreadsShareTheMappingsOfTwoFilesOnATmpfs) {
  // Blocks share pages with their neighbours, and cross from one mapping into the next.
  constexpr std::int64_t kBlockBytes = 300'001;
  constexpr std::int64_t kBlocks = 80;
  constexpr std::int64_t kStart = (256 << 20) - kBlocks / 2 * kBlockBytes - 77;
  std::mt19937 random(1);
  const std::array files{Descriptor::scratch("/dev/shm"), Descriptor::scratch("/dev/shm")};
  std::array<std::vector<std::byte>, 2> contents;
  for (std::vector<std::byte>& content : contents) {
    content.resize(kBlocks * kBlockBytes);
    std::ranges::generate(content, [&] { return static_cast<std::byte>(random()); });
  }

  for_each_index(2 * kBlocks, 8, [&](std::size_t index) {
    const std::int64_t offset = static_cast<std::int64_t>(index / 2) * kBlockBytes;
    const auto block = std::span<const std::byte>(contents[index % 2]).subspan(offset, kBlockBytes);
    const std::vector<std::byte> head(block.begin(), block.begin() + 1000);
    const std::array pieces{std::span(head), block.subspan(head.size())};
    write_pieces(files[index % 2], kStart + offset, pieces);
  });

  for (std::size_t at = 0; at < files.size(); ++at) {
    std::vector<std::byte> found(contents[at].size());
    files[at].read_at(kStart, found);
    EXPECT_TRUE(found == contents[at]);
  }
}

}  // namespace
}  // namespace restride
