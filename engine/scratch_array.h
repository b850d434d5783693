#pragma once

#include <cstdint>
#include <memory>

#include "array/sink.h"
#include "array/source.h"
#include "base/descriptor.h"
#include "engine/job_context.h"

namespace restride {

/// A nameless file in the spill folder, counted against the engine's spill limit.
class ScratchFile {
 public:
  ScratchFile(Resources& resources, std::int64_t bytes);
  const Descriptor& descriptor() const { return descriptor_; }

 private:
  std::shared_ptr<void> quota_;
  Descriptor descriptor_;
};

/// A row-major array in a scratch file: first a sink, then a source.
class ScratchArray final : public Sink, public Source {
 public:
  ScratchArray(Resources& resources, SeriesInfo info);

  /// What it asks of blocks, for callers that have no ResultInfo.
  static SinkNeeds needs();

  SinkNeeds begin(const ResultInfo&) override { return needs(); }
  void write(const Block& block) override;
  void finish(const Summary&) override {}

  const SeriesInfo& info() const override { return info_; }
  const Storage& storage() const override { return storage_; }
  void list_segments(std::int64_t plane, const Window& window,
                     std::vector<Segment>& segments) const override;
  void read(std::int64_t file, std::int64_t offset, std::span<std::byte> bytes) const override;
  void decode(const Segment&, std::span<std::byte>, std::span<std::byte>) const override;

 private:
  SeriesInfo info_;
  Storage storage_;
  ScratchFile file_;
};

}  // namespace restride
