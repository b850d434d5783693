#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/backend.h"
#include "kernels/cuda/decode/launch.h"
#include "kernels/cuda/decode/stream_plan.h"

namespace restride::gpu {

/// Whether the GPU's decoder takes such segments.
bool is_decodable(const Encoding& encoding, std::int64_t element_size);

/// Device memory, aligned to 16 bytes.
struct DecodeBuffers {
  /// A copy of `DecodePlan::jobs`.
  const std::byte* jobs = nullptr;
  /// A copy of the task's input.
  const std::byte* input = nullptr;
  std::byte* workspace = nullptr;
  std::byte* staged = nullptr;
  /// Set to 1 when a stream is damaged or left to the host, and otherwise untouched.
  std::uint32_t* failed = nullptr;
};

/// The launches that decode one block's segments into its staged rows.
class DecodePlan {
 public:
  /// Nothing when the host must decode the block. Needs no GPU.
  static std::optional<DecodePlan> make(const BlockTask& task);

  std::span<const std::byte> jobs() const { return tables_; }
  std::int64_t workspace_bytes() const { return workspace_bytes_; }

  void launch(const DecodeBuffers& buffers, cudaStream_t stream) const;

 private:
  struct CodecPart {
    Codec codec;
    std::int64_t element_size;
    std::unique_ptr<StreamPlan> plan;
    std::int64_t table_offset = 0;
    std::int64_t workspace_offset = 0;
  };

  DecodePlan() = default;
  bool add(const EncodedSegment& segment, const BlockTask& task);
  void add_lzw(SegmentJob& job, std::int64_t job_count);
  bool add_stream(SegmentJob& job, std::span<const std::byte> input);
  void lay_out();

  std::vector<SegmentJob> jobs_;
  std::vector<CodecPart> parts_;
  /// The jobs, and then each part's table.
  std::vector<std::byte> tables_;
  std::int64_t workspace_bytes_ = 0;
  std::int64_t pitch_ = 0;
  std::int64_t kept_rows_ = 0;
  bool has_planes_ = false;
  std::int64_t expanded_bytes_ = 0;
  std::int64_t pieces_ = 0;
  /// Thread blocks for each LZW stream; 0 when there is none.
  std::int64_t workers_ = 0;
};

}  // namespace restride::gpu
