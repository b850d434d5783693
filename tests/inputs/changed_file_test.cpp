// What happens between opening and reading, which a program's run cannot be paused for.

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <fstream>

#include "formats/open_input.h"
#include "restride/error.h"

namespace restride {
namespace {

namespace fs = std::filesystem;

class ChangedFile : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = ::testing::TempDir() + "restride-XXXXXX";
    ASSERT_NE(::mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    path_ = folder_ / "frame.raw";
    std::ofstream(path_) << "12345678";
    dataset_ = open();
  }
  void TearDown() override { fs::remove_all(folder_); }

  std::shared_ptr<const Dataset> open(std::size_t copies = 1) const {
    return open_input(local_store(), std::vector(copies, path_.string()),
                      {.raw = RawLayout{{2, 2}}});
  }

  /// The message of a read that must fail.
  std::string refusal() const {
    std::array<std::byte, 8> bytes{};
    try {
      const ReadPieces whole{.size = std::ssize(bytes), .to = bytes.data()};
      read_batch(dataset_->series[0]->files(), {&whole, 1});
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kInputChanged);
      return error.what();
    }
    return "";
  }

  fs::path folder_;
  fs::path path_;
  std::shared_ptr<const Dataset> dataset_;
};

TEST_F(ChangedFile, ShrunkIsTruncated) {
  fs::resize_file(path_, 3);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "frame.raw was truncated", refusal());
}

TEST_F(ChangedFile, RewrittenInPlaceHasAnotherVersion) {
  EXPECT_EQ(open()->info.version, dataset_->info.version);
  fs::last_write_time(path_, fs::last_write_time(path_) + std::chrono::seconds(1));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "frame.raw changed", refusal());
  EXPECT_NE(open()->info.version, dataset_->info.version);
}

TEST_F(ChangedFile, ReplacedAfterItsDescriptorWasEvicted) {
  open(1000);
  std::ofstream(folder_ / "new") << "87654321";
  fs::rename(folder_ / "new", path_);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "frame.raw changed", refusal());
}

TEST_F(ChangedFile, RemovedAfterItsDescriptorWasEvicted) {
  open(1000);
  fs::remove(path_);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "frame.raw was removed", refusal());
}

}  // namespace
}  // namespace restride
