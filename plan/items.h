#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/job.h"
#include "plan/plan.h"

namespace restride {

/// The series that a dense result comes from. Throws, listing them, when a choice is needed.
const Source& chosen_series(const Dataset& dataset, std::optional<std::int64_t> series);

/// Whether `--axes` cannot be expressed in the source's strides, so that the engine must first copy
/// the series into row-major order.
bool needs_row_major_copy(const Source& source, const Request& request);

/// The source's axes after `--axes`. Where a row-major copy is needed, the plan has no source.
Plan regrouped_plan(const Source& source, const Request& request);

/// The items of a ragged or padded result. Plans are made on demand, since there may be millions.
class ItemList {
 public:
  /// Keeps a reference to the job.
  ItemList(const Job& job, std::vector<std::string>& warnings);

  std::int64_t size() const { return size_; }
  /// Arranged by `set_order`, or else in stored order.
  Plan plan(std::int64_t item, std::vector<std::string>* warnings = nullptr) const;
  /// The axes that number the items, where the stack has such.
  const std::string& item_axes() const { return item_axes_; }
  void set_order(std::string order) { order_ = std::move(order); }
  /// Numbers the items as if those of their axes that `order` names were stored in that order.
  void number_by(std::string_view order);

 private:
  void list_frames(const Source& source, std::vector<std::string>& warnings);
  void list_mixed();
  Plan mixed_plan(std::int64_t item, std::vector<std::string>* warnings) const;

  const Job& job_;
  std::int64_t size_ = 0;
  std::string item_axes_;
  std::string order_;
  /// Set when all items come from one series.
  std::optional<Plan> shared_;
  /// Otherwise the input's items, which of them are taken, and the selection within each.
  std::vector<ItemRef> mixed_;
  PlanAxis taken_;
  Selection within_;
};

}  // namespace restride
