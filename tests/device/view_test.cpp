#include "restride/view.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "restride/opencv.h"

namespace restride {
namespace {

class Views : public testing::Test {
 protected:
  Views() { std::iota(values.begin(), values.end(), 0); }
  std::vector<std::uint16_t> values = std::vector<std::uint16_t>(200);
};

TEST_F(Views, IndexEachLayout) {
  EXPECT_EQ(flat_view(values.data(), {2, 3, 4})(1, 2, 1), 12 + 8 + 1);
  EXPECT_EQ(flat_view(values.data(), {2, 3, 4}, Layout::kColumnMajor)(1, 2, 1), 1 + 4 + 6);
  EXPECT_EQ(pitched_view(values.data(), {2, 3, 4}, 20)(1, 2, 1), 30 + 20 + 1);
  EXPECT_EQ(pitched_view(values.data(), {2, 3, 4}, 20, Layout::kColumnMajor)(1, 2, 1), 1 + 20 + 30);
  EXPECT_EQ((View<std::uint16_t, 1>(&values[9], {5}, {-4})(3)), 3);
}

TEST_F(Views, PermuteSliceAndWrite) {
  const auto stack = flat_view(values.data(), {2, 3, 4});
  const View<const std::uint16_t, 3> permuted = stack.permuted({2, 0, 1});
  EXPECT_EQ(permuted.extent(0), 4);
  EXPECT_EQ(permuted.size(), 24);
  stack[1][2](3) = 999;
  EXPECT_EQ(permuted(3, 1, 2), 999);
  EXPECT_EQ(values[23], 999);
}

TEST_F(Views, FindRaggedItems) {
  const std::int64_t offsets[] = {0, 6, 6, 26};
  const std::int64_t shapes[] = {2, 3, 0, 1, 4, 5};
  const RaggedView items(values.data(), offsets, 3);
  EXPECT_EQ(items.size(), 3);
  EXPECT_EQ(items[1].size(), 0);
  EXPECT_EQ(items[2](19), 25);
  EXPECT_EQ(items.item<2>(2, shapes)(1, 2), 6 + 5 + 2);
}

TEST_F(Views, ShareMemoryWithOpenCv) {
  const auto stack = pitched_view(values.data(), {2, 3, 4}, 20);
  const cv::Mat frame = as_mat(stack[1]);
  EXPECT_EQ(frame.type(), CV_16UC1);
  EXPECT_EQ(frame.size(), cv::Size(4, 3));
  EXPECT_EQ(&frame.at<std::uint16_t>(2, 1), &stack(1, 2, 1));
  const cv::Mat colour = as_mat(flat_view(values.data(), {2, 5, 3}));
  EXPECT_EQ(colour.at<cv::Vec3w>(1, 1), cv::Vec3w(18, 19, 20));
  EXPECT_THROW(as_mat(stack[1].permuted({1, 0})), Error);
}

}  // namespace
}  // namespace restride
