#include "store/read_batch.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "restride/error.h"
#include "store/file_table.h"
#include "tests/support/slow_store.h"
#include "tests/support/temporary_folder.h"

namespace restride {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kFileBytes = 1 << 16;
constexpr StoreCost kCost{.gap_bytes = 100, .request_bytes = 4000, .concurrency = 4};

class ReadBatch : public ::testing::Test {
 protected:
  ReadBatch() {
    for (std::string& content : contents_) {
      for (std::int64_t at = 0; at < kFileBytes; ++at)
        content += static_cast<char>(between(0, 255));
      paths_.push_back(folder_.write(fmt::format("{}.raw", paths_.size()), content));
    }
    open(kCost);
  }

  void open(const StoreCost& cost, std::chrono::microseconds latency = 0us) {
    store_ = std::make_shared<SlowStore>(local_store(),
                                         SlowStore::Options{.latency = latency, .cost = cost});
    files_ = std::make_unique<FileTable>(store_);
    for (const std::string& path : paths_) files_->add(path);
    store_->take_counts();
  }

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

  /// Rows that end up back to back.
  ReadPieces rows(std::int64_t file, std::int64_t offset, std::int64_t size, std::int64_t count = 1,
                  std::int64_t stride = 0) {
    const ReadPieces pieces{file, offset, size, &memory_[used_], count, stride, size};
    used_ += size * count;
    return pieces;
  }

  /// Reads the pieces, and checks all of the memory against copying them one at a time.
  SlowStore::Counts read(const std::vector<ReadPieces>& batch) {
    std::ranges::fill(memory_, std::byte{0xa5});
    std::vector<std::byte> expected = memory_;
    for (const ReadPieces& entry : batch) {
      for (std::int64_t piece = 0; piece < entry.count; ++piece) {
        std::memcpy(&expected[entry.to - memory_.data() + piece * entry.to_stride],
                    &contents_.at(entry.file)[entry.offset + piece * entry.stride], entry.size);
      }
    }
    const std::int64_t bytes = read_batch(*files_, batch);
    EXPECT_EQ(std::memcmp(memory_.data(), expected.data(), memory_.size()), 0);
    SlowStore::Counts counts = store_->take_counts();
    EXPECT_EQ(bytes, counts.bytes_read);
    used_ = 0;
    return counts;
  }

  Error refusal(const std::vector<ReadPieces>& batch) const {
    try {
      read_batch(*files_, batch);
    } catch (const Error& error) {
      return error;
    }
    return {ErrorCode::kInternal, "the batch was read"};
  }

  /// Mostly neighbours, with gaps on either side of any cost's, and some jumps.
  std::vector<ReadPieces> random_batch() {
    std::vector<ReadPieces> batch;
    std::int64_t file = 0;
    std::int64_t offset = 0;
    const auto gap = [&] { return between(0, 1) == 0 ? 0 : between(1, 150); };
    for (std::int64_t left = between(1, 12); left > 0; --left) {
      ReadPieces entry{.size = between(1, between(0, 3) == 0 ? 900 : 40),
                       .count = between(0, 1) == 0 ? 1 : between(2, 9)};
      if (entry.count > 1 || between(0, 1) == 0) {
        entry.stride = entry.size + gap();
        entry.to_stride = entry.size + gap();
      }
      const std::int64_t span = (entry.count - 1) * entry.stride + entry.size;
      if (between(0, 5) == 0) file = between(0, std::ssize(paths_) - 1);
      offset += between(0, 7) == 0 ? -between(0, std::min<std::int64_t>(offset, 50)) : gap();
      if (between(0, 5) == 0 || offset + span > kFileBytes) offset = between(0, kFileBytes - span);
      used_ += gap();
      entry.file = file;
      entry.offset = offset;
      entry.to = &memory_[used_];
      batch.push_back(entry);
      offset += span;
      used_ += (entry.count - 1) * entry.to_stride + entry.size;
    }
    return batch;
  }

  std::mt19937_64 random_{2026};
  TemporaryFolder folder_;
  std::array<std::string, 3> contents_;
  std::vector<std::string> paths_;
  std::shared_ptr<SlowStore> store_;
  std::unique_ptr<FileTable> files_;
  std::vector<std::byte> memory_ = std::vector<std::byte>(2 * kFileBytes);
  std::int64_t used_ = 0;
};

TEST_F(ReadBatch, AnEmptyBatchMakesNoCall) { EXPECT_TRUE(read({}).threads.empty()); }

TEST_F(ReadBatch, PiecesThatTouchAreOneRequestOfAnyLength) {
  const auto counts = read({rows(0, 10, 9000), rows(0, 9010, 100, 200, 100), rows(0, 29010, 7)});
  EXPECT_EQ(counts.reads.count, 1);
  EXPECT_EQ(counts.bytes_read, 29007);
}

TEST_F(ReadBatch, GapsAreReadThroughUpToTheCost) {
  EXPECT_EQ(read({rows(0, 0, 10), rows(0, 110, 10)}).reads.count, 1);
  EXPECT_EQ(read({rows(0, 0, 10), rows(0, 111, 10)}).reads.count, 2);
  EXPECT_EQ(read({rows(0, 0, 10, 20, 110)}).reads.count, 1);
  const auto apart = read({rows(0, 0, 10, 20, 111)});
  EXPECT_EQ(apart.reads.count, 20);
  EXPECT_EQ(apart.bytes_read, 200);
}

TEST_F(ReadBatch, RequestsWithGapsStopAtTheCostsLength) {
  EXPECT_EQ(read({rows(0, 0, 50, 400, 100)}).reads.count, 10);
  open({.gap_bytes = 100, .request_bytes = 20'000});
  EXPECT_EQ(read({rows(0, 0, 50, 400, 100)}).reads.count, 2);
}

TEST_F(ReadBatch, OtherFilesAndEarlierOffsetsAreNotJoined) {
  EXPECT_EQ(read({rows(0, 0, 10), rows(1, 10, 10)}).reads.count, 2);
  EXPECT_EQ(read({rows(0, 10, 10), rows(0, 0, 10)}).reads.count, 2);
}

TEST_F(ReadBatch, RandomPiecesLandWhereTheyShould) {
  for (int round = 0; round < 3000 && !HasFailure(); ++round) {
    if (round % 20 == 0) {
      open({.gap_bytes = between(0, 200), .request_bytes = between(1, 5000), .concurrency = 4},
           round % 400 == 0 ? 300us : 0us);
    }
    SCOPED_TRACE(round);
    read(random_batch());
  }
}

TEST_F(ReadBatch, EachFileIsCheckedOnce) {
  open(kCost, 1ms);
  const auto counts = read({rows(0, 0, 10, 20, 1000), rows(1, 0, 10, 20, 1000), rows(2, 5, 5)});
  EXPECT_EQ(counts.reads.count, 41);
  EXPECT_EQ(counts.stats.count, 3);
  EXPECT_EQ(counts.opens.count, 0);
}

TEST_F(ReadBatch, SlowRequestsOverlapUpToTheCost) {
  open(kCost, 2ms);
  const int most = read({rows(0, 0, 10, 200, 300)}).reads.most_in_flight;
  EXPECT_GT(most, 1);
  EXPECT_LE(most, kCost.concurrency);
  open({.gap_bytes = 0, .concurrency = 1}, 1ms);
  EXPECT_EQ(read({rows(0, 0, 10, 20, 300)}).threads.size(), 1U);
}

TEST_F(ReadBatch, AChangedFileIsRefusedThoughItsReadsSucceed) {
  std::filesystem::last_write_time(paths_[1], std::filesystem::last_write_time(paths_[1]) + 1s);
  const Error error = refusal({rows(0, 0, 10), rows(1, 0, 10, 5, 1000), rows(2, 0, 10)});
  EXPECT_EQ(error.code(), ErrorCode::kInputChanged);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "1.raw changed", error.what());
}

TEST_F(ReadBatch, TheErrorIsTheFirstInTheListAndNothingIsLeftRunning) {
  open(kCost, 1ms);
  std::filesystem::resize_file(paths_[1], 15'000);
  std::filesystem::resize_file(paths_[2], 0);
  const Error error =
      refusal({rows(0, 0, 10, 9, 1000), rows(1, 0, 10, 16, 1000), rows(2, 0, 10, 9, 1000)});
  EXPECT_EQ(error.code(), ErrorCode::kInputChanged);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "1.raw was truncated", error.what());
  EXPECT_EQ(store_->take_counts().reads.in_flight, 0);
}

TEST_F(ReadBatch, ARangePastTheEndOfAnUnchangedFileIsBadData) {
  EXPECT_EQ(refusal({rows(0, kFileBytes - 5, 10)}).code(), ErrorCode::kBadData);
}

}  // namespace
}  // namespace restride
