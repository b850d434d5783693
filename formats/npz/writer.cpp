#include "formats/npz/writer.h"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "array/npy_header.h"
#include "base/fail.h"
#include "formats/npz/zip_records.h"
#include "store/staged_output.h"

namespace restride {
namespace {

std::uint32_t crc_of(std::span<const std::byte> bytes, std::uint32_t so_far = 0) {
  return bytes.empty() ? so_far : libdeflate_crc32(so_far, bytes.data(), bytes.size());
}

/// CRC-32 is linear: that of a whole is the XOR of this term for each piece, in any order.
std::uint32_t crc_term(std::span<const std::byte> piece, std::int64_t bytes_after) {
  return static_cast<std::uint32_t>(::crc32_combine(crc_of(piece), 0, bytes_after));
}

/// Arrays of known length are written in place. So is the first of unknown length, which goes last;
/// any other waits in a scratch file until that one has ended.
class NpzWriter final : public ByteSink {
 public:
  explicit NpzWriter(OutputOptions options) : options_(std::move(options)) {}

  bool accepts_any_order() const override { return true; }

  void open(const ResultInfo& result) override {
    output_.emplace(options_);
    if (result.pack == Packing::kCsr) {
      add_small("format", npy_header("|S3", {}, Layout::kRowMajor) + "csr");
      const std::string_view shape(reinterpret_cast<const char*>(result.shape.data()),
                                   result.shape.size() * sizeof(std::int64_t));
      add_small("shape", npy_header({.dtype = DType::kInt64, .shape = {2}}).append(shape));
    }
    slots_ = std::vector<Slot>(result.arrays.size());
    for (std::size_t array = 0; array < slots_.size(); ++array) {
      Slot& slot = slots_[array];
      slot.array = result.arrays[array];
      if (slots_.size() == 1) slot.array.name = options_.array_name();
      if (!slot.grows()) place(slot, slot.array.byte_count);
    }
    output_->reserve(end_);
    bool end_is_free = true;
    for (Slot& slot : slots_) {
      if (!slot.grows()) continue;
      if (std::exchange(end_is_free, false)) {
        place(slot, 0);
      } else {
        slot.scratch = output_->scratch();
      }
    }
  }

  void receive(std::size_t array, std::int64_t offset, std::span<const std::byte> bytes) override {
    Slot& slot = slots_.at(array);
    (slot.scratch ? *slot.scratch : output_->file()).write_at(slot.values_offset + offset, bytes);
    if (slot.grows()) {
      slot.crc = crc_of(bytes, slot.crc);
    } else {
      slot.crc ^= crc_term(bytes, slot.array.byte_count - offset - std::ssize(bytes));
    }
  }

  void finish(const Summary& summary) override {
    for (std::size_t array = 0; array < slots_.size(); ++array) {
      Slot& slot = slots_[array];
      const ArrayInfo& whole = summary.result.arrays.at(array);
      if (slot.scratch) {
        place(slot, whole.byte_count);
        copy_from_scratch(slot, whole.byte_count);
      } else if (slot.grows()) {
        end_ += whole.byte_count;
      }
      const std::string header = npy_header(whole);
      slot.member.size = std::ssize(header) + whole.byte_count;
      slot.member.crc = crc_term(bytes_of(header), whole.byte_count) ^ slot.crc;
      write_member(slot.member, header);
    }
    std::ranges::sort(members_, {}, &ZipMember::offset);
    output_->file().write_at(end_, bytes_of(zip_directory(members_, end_)));
    output_->commit();
  }

 private:
  struct Slot {
    ArrayInfo array;
    ZipMember member;
    std::int64_t values_offset = 0;
    std::optional<Descriptor> scratch;
    /// Of the values so far.
    std::atomic<std::uint32_t> crc = 0;

    bool grows() const { return array.byte_count == kUnknownExtent; }
  };

  void place(Slot& slot, std::int64_t value_bytes) {
    slot.member = {.name = slot.array.name + ".npy", .offset = end_};
    slot.values_offset = end_ + std::ssize(zip_local_header(slot.member) + npy_header(slot.array));
    end_ = slot.values_offset + value_bytes;
  }

  /// Writes the local header and the start of the content. Returns where they end.
  std::int64_t write_member(const ZipMember& member, const std::string& start) {
    const std::string bytes = zip_local_header(member) + start;
    output_->file().write_at(member.offset, bytes_of(bytes));
    members_.push_back(member);
    return member.offset + std::ssize(bytes);
  }

  void add_small(const std::string& name, const std::string& content) {
    end_ = write_member({name + ".npy", end_, std::ssize(content), crc_of(bytes_of(content))},
                        content);
  }

  void copy_from_scratch(const Slot& slot, std::int64_t size) const {
    std::vector<std::byte> buffer(1 << 20);
    for (std::int64_t done = 0; done < size; done += std::ssize(buffer)) {
      buffer.resize(std::min(std::ssize(buffer), size - done));
      slot.scratch->read_at(done, buffer);
      output_->file().write_at(slot.values_offset + done, buffer);
    }
  }

  OutputOptions options_;
  std::optional<StagedOutput> output_;
  std::vector<Slot> slots_;
  std::vector<ZipMember> members_;
  std::int64_t end_ = 0;
};

}  // namespace

std::unique_ptr<Sink> make_npz_writer(const OutputOptions& options) {
  return std::make_unique<NpzWriter>(options);
}

}  // namespace restride
