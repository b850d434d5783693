#include "engine/stages/reduce.h"

#include "engine/host_copy.h"
#include "kernels/cpu/reduce.h"

namespace restride {
namespace {

/// Of an array with these strides, which follow the view's order.
SourceLayout layout_by_axis(const View& view, const Dims& strides) {
  SourceLayout layout{0, Dims(view.axes.size(), 0)};
  for (std::size_t at = 0; at < view.order.size(); ++at) {
    layout.strides[view.order[at]] = strides[at];
  }
  return layout;
}

}  // namespace

Reducer::Reducer(JobContext& context, const Pass& pass)
    : context_(context),
      stage_(pass.chain.reduce.value()),
      chain_(pass.chain),
      stored_order_(std::get<Boxes>(pass.blocks).view.stored_order()),
      finish_(context, stage_.finish) {}

Terms Reducer::read(const Decoder& decoder, const std::optional<Mapper>& mapper,
                    const Source& source, const View& view, std::span<std::byte> input,
                    Buffer* work) const {
  if (!mapper) {
    const Staging staging(view);
    decoder.load_rows(source, staging, input.data(), input.subspan(round_up(staging.bytes(), 64)));
    return terms_of(view, input.data(), staging.layout(staging.row_bytes));
  }
  const View mapped = stage_.terms_view(view);
  const std::int64_t size = size_of(stage_.term_type);
  std::byte* const data = work->bytes(chain_.uses_device() ? context_.device : nullptr).data();
  Target target{data, volume(mapped.extents()) * size, dense_strides(mapped.extents(), size),
                work->placement()};
  Terms terms = terms_of(view, data, layout_by_axis(mapped, target.strides));
  Reduction on_device;
  if (stage_.site == Site::kDevice) {
    const Dims extent = view.extents();
    on_device = lower(terms, Box::whole(extent));
    on_device.source_bytes = std::exchange(target.bytes, stage_.state_bytes(extent));
    target.reduction = &on_device;
    terms = {data, stage_.state_type(), state_strides(extent, size_of(stage_.state_type()))};
  }
  mapper->decode_and_map(decoder, source, mapped, input, target);
  return terms;
}

Terms Reducer::terms_of(const View& view, const std::byte* data, const SourceLayout& layout) const {
  const auto depth = [&](std::size_t axis) {
    return stage_.takes(view.axes[axis]) ? view.axes[axis].bin : 1;
  };
  Terms terms{data + layout.offset, stage_.term_type};
  for (const std::size_t axis : view.order) {
    terms.strides.push_back(depth(axis) * layout.strides[axis]);
  }
  for (std::size_t axis = 0; axis < view.axes.size(); ++axis) {
    terms.bins.push_back({depth(axis), layout.strides[axis]});
  }
  return terms;
}

Dims Reducer::state_strides(const Dims& extent, std::int64_t size) const {
  Dims strides = extent;
  for (std::size_t at = extent.size(); at-- > 0;) {
    strides[stored_order_[at]] = std::exchange(size, size * extent[stored_order_[at]]);
  }
  return strides;
}

Reduction Reducer::lower(const Terms& terms, const Box& part) const {
  Transform transform{.source_type = terms.type,
                      .source_offset = dot(part.origin, terms.strides),
                      .bins = terms.bins};
  const Dims targets = state_strides(part.extent, 1);
  for (std::size_t at = 0; at < targets.size(); ++at) {
    transform.loops.push_back({part.extent[at], terms.strides[at], targets[at]});
  }
  return {stage_.mode, simplified(transform)};
}

void Reducer::add(const Terms& terms, const Box& part, std::byte* states, bool continues) const {
  const StageTimer timer(context_.resources.transform_ns);
  cpu::reduce(lower(terms, part), terms.data, states, continues);
}

BlockOutcome Reducer::finish(const View& view, const Box& part, std::byte* states,
                             const Target& target) const {
  const std::int64_t count = volume(part.extent);
  const DType type = stage_.state_type();
  // A folded bin must have the bits that a map stage gives it. A projection rounds only once.
  const DType divided_in =
      stage_.takes_all_bins ? stage_.finish.arithmetic.compute_type : DType::kFloat64;
  cpu::settle(stage_.mode, divided_in, stage_.terms(view), states, count);
  const View values = view.narrowed(part).first_of_each_bin();
  Transform transform = finish_.lower(
      values, layout_by_axis(values, state_strides(part.extent, size_of(type))), target.strides);
  transform.source_type = type;
  transform.target_offset += dot(part.origin, target.strides);
  BlockTask task =
      host_task(std::span(states, count * size_of(type)), transform, target.data, target.bytes);
  task.fill = target.fill;
  task.compaction = target.compaction;
  return finish_.run(task);
}

BlockOutcome Reducer::reduce(const View& view, const Terms& terms, Buffer& work,
                             const Target& target) const {
  const Box all = Box::whole(view.extents());
  std::byte* const states = work.bytes().data() + chain_.host_term_bytes(view);
  if (stage_.site == Site::kHost) add(terms, all, states, false);
  return finish(view, all, states, target);
}

}  // namespace restride
