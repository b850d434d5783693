#include "client/cli/commands/swapped_references.h"

#include <cstring>
#include <numeric>

namespace restride::cli {
namespace {

/// Takes a small float64 result.
class MeanSink final : public ByteSink {
 public:
  void receive(std::size_t, std::int64_t offset, std::span<const std::byte> bytes) override {
    std::memcpy(&std::as_writable_bytes(std::span(values_))[offset], bytes.data(), bytes.size());
  }
  void finish(const Summary&) override {}

  double mean() const {
    return std::reduce(values_.begin(), values_.end()) / static_cast<double>(values_.size());
  }

 private:
  void open(const ResultInfo& result) override { values_.resize(volume(result.arrays[0].shape)); }

  std::vector<double> values_;
};

}  // namespace

bool are_darks_brighter(Stack& stack, Request request, const OutputOptions& output,
                        const CallOptions& call) {
  request.outliers.reset();
  request.scale.reset();
  request.offset.reset();
  request.dtype = DType::kFloat64;
  request.bin.clear();
  request.bin_mode = BinMode::kMean;
  stack.uncorrected = FrameSet::kStack;
  const std::vector<std::int64_t> shape = stack.describe(request).result.shape;
  if (volume(shape) == 0) return false;
  request.bin = {{'Y', shape.at(1)}, {'X', shape.at(2)}};
  const auto mean_of = [&](FrameSet set) {
    stack.uncorrected = set;
    MeanSink sink;
    stack.write(request, sink, output, {call.check_cancelled});
    return sink.mean();
  };
  return mean_of(FrameSet::kDark) > mean_of(FrameSet::kFlat);
}

}  // namespace restride::cli
