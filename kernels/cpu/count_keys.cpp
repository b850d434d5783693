#include "kernels/cpu/count_keys.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

namespace restride::cpu {
namespace {

template <typename Visit>
void with_key_type(std::int64_t size, Visit visit) {
  if (size == 1) return visit(std::uint8_t{});
  if (size == 2) return visit(std::uint16_t{});
  if (size == 4) return visit(std::uint32_t{});
  visit(std::uint64_t{});
}

template <typename Key>
class KeyCounter {
 public:
  KeyCounter(DType type, std::span<const std::byte> elements)
      : elements_(reinterpret_cast<const Key*>(elements.data()), elements.size() / sizeof(Key)),
        always_(static_cast<Key>(KeyFormat::of(type).always)),
        if_negative_(static_cast<Key>(KeyFormat::of(type).if_negative)) {}

  bool has_a_bin_for_each(const KeyRange& range) const {
    return range.shift == 0 && range.first == 0 && range.last == std::numeric_limits<Key>::max() &&
           if_negative_ == 0;
  }

  void count_all(std::uint32_t* counts) const {
    const Key flipped = always_;
#pragma GCC unroll 8
    for (const Key bits : elements_) ++counts[static_cast<Key>(bits ^ flipped)];
  }

  /// For a range that most keys lie in.
  void count_most(const KeyRange& range, std::uint32_t* counts, KeyExtremes& extremes) const {
    const KeyCounter self = *this;
    const auto first = static_cast<Key>(range.first);
    const auto width = static_cast<Key>(range.last - range.first);
    const auto shift = static_cast<int>(range.shift);
    Key least = std::numeric_limits<Key>::max();
    Key greatest = 0;
#pragma GCC unroll 4
    for (const Key bits : self.elements_) {
      const auto offset = static_cast<Key>(self.key_of(bits) - first);
      if (offset > width) continue;
      ++counts[offset >> shift];
      least = std::min(least, offset);
      greatest = std::max(greatest, offset);
    }
    if (least <= greatest)
      extremes.widen(KeyExtremes::of(range.first + least, range.first + greatest));
  }

  /// For ranges that few keys lie in. A coarse map of them turns the others away in one look.
  void count_few(std::span<const KeyRange> ranges, std::int64_t bins, std::uint32_t* counts) const {
    constexpr int kCellBits = 13;
    const KeyCounter self = *this;
    const auto first = static_cast<Key>(ranges.front().first);
    const int width_bits = static_cast<int>(std::bit_width(ranges.back().last - first));
    const int shift = std::max(width_bits - kCellBits, 0);
    std::array<bool, (1 << kCellBits) + 1> wanted{};
    for (const KeyRange& range : ranges) {
      std::fill(&wanted[(range.first - first) >> shift], &wanted[(range.last - first) >> shift] + 1,
                true);
    }
#pragma GCC unroll 4
    for (const Key bits : self.elements_) {
      const Key key = self.key_of(bits);
      const std::uint64_t cell = static_cast<Key>(key - first) >> shift;
      if (!wanted[std::min<std::uint64_t>(cell, wanted.size() - 1)]) [[likely]]
        continue;
      const auto range = std::ranges::lower_bound(ranges, key, {}, &KeyRange::last);
      if (range == ranges.end() || key < range->first) continue;
      ++counts[(range - ranges.begin()) * bins + ((key - range->first) >> range->shift)];
    }
  }

 private:
  Key key_of(Key bits) const {
    const auto negative =
        static_cast<Key>(static_cast<std::make_signed_t<Key>>(bits) >> (8 * sizeof(Key) - 1));
    return bits ^ always_ ^ (negative & if_negative_);
  }

  std::span<const Key> elements_;
  Key always_;
  Key if_negative_;
};

}  // namespace

void for_each_piece(const std::byte* array, const ChannelShape& shape, std::int64_t element_size,
                    std::int64_t channel,
                    const std::function<void(std::span<const std::byte>)>& visit) {
  constexpr std::int64_t kGatheredBytes = 64 << 10;
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 30;
  const std::int64_t run = shape.run * element_size;
  const std::int64_t stride = shape.channels * run;
  const std::byte* from = array + channel * run;
  if (shape.repeats == 1 || 2 * run > kGatheredBytes) {
    for (std::int64_t repeat = 0; repeat < shape.repeats; ++repeat, from += stride) {
      for (std::int64_t done = 0; done < run; done += kMostBytes) {
        visit(std::span(from + done, std::min(kMostBytes, run - done)));
      }
    }
    return;
  }
  alignas(8) std::array<std::byte, kGatheredBytes> gathered;
  for (std::int64_t left = shape.repeats; left > 0;) {
    const std::int64_t count = std::min(left, kGatheredBytes / run);
    const auto gather = [&](auto bytes) {
      for (std::int64_t at = 0; at < count; ++at) {
        std::memcpy(&gathered[at * bytes], from + at * stride, bytes);
      }
    };
    if (shape.run > 1) {
      gather(run);
    } else {
      with_key_type(run, [&](auto key) { gather(std::integral_constant<int, sizeof key>()); });
    }
    visit(std::span(gathered).first(count * run));
    from += count * stride;
    left -= count;
  }
}

void count_keys(DType type, std::span<const std::byte> elements, std::span<const KeyRange> ranges,
                std::int64_t bins, std::uint32_t* counts, KeyExtremes* extremes) {
  ranges = {ranges.begin(), std::ranges::find_if(ranges, &KeyRange::empty)};
  if (ranges.empty()) return;
  with_key_type(size_of(type), [&]<typename Key>(Key) {
    const KeyCounter<Key> counter(type, elements);
    if (counter.has_a_bin_for_each(ranges[0])) return counter.count_all(counts);
    if (extremes != nullptr) return counter.count_most(ranges[0], counts, *extremes);
    counter.count_few(ranges, bins, counts);
  });
}

void count_block(const CountTask& task, const std::byte* block) {
  std::fill_n(task.result, task.result_bytes(), std::byte{0});
  const std::int64_t each = std::ssize(task.ranges) / task.shape.channels;
  for (std::int64_t channel = 0; channel < task.shape.channels; ++channel) {
    for_each_piece(block, task.shape, size_of(task.type), channel, [&](auto piece) {
      count_keys(task.type, piece, task.ranges.subspan(channel * each, each), task.bins,
                 task.counts() + channel * each * task.bins,
                 each == 1 ? task.extremes() + channel : nullptr);
    });
  }
}

}  // namespace restride::cpu
