#pragma once

// What a request's flags do. Each operation has one file here, and one row in operations.cpp.
// Those that change a view throw kInvalidRequest showing the stack's axes and shape.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/transform.h"
#include "plan/job.h"
#include "plan/reference.h"
#include "plan/view.h"

namespace restride {

/// Any of the steps may be null.
struct Operation {
  /// Refuses values that are wrong for every stack.
  void (*check)(const Request& request) = nullptr;
  /// Its effect on the selected view, before the result's axes are arranged. Appends warnings that
  /// `warnings`, if given, lacks.
  void (*reshape)(const Job& job, View& view, std::vector<std::string>* warnings) = nullptr;
  /// Adds its part of the map stage. Returns whether it does arithmetic in this job.
  bool (*compute)(const Job& job, Arithmetic& arithmetic) = nullptr;
};

extern const Operation kAxes;
extern const Operation kRename;
extern const Operation kMetadata;
extern const Operation kOutliers;
extern const Operation kSelect;
extern const Operation kCorrect;
extern const Operation kDivideByAir;
extern const Operation kClip;
extern const Operation kMinusLog;
extern const Operation kBinFirst;
extern const Operation kBin;
extern const Operation kProject;
extern const Operation kScale;
extern const Operation kRescale;
extern const Operation kOrder;
extern const Operation kPack;

/// Applies every `reshape` in turn.
void reshape(const Job& job, View& view, std::vector<std::string>* warnings);

/// Gathers every `compute`, and chooses the types. `types` are the distinct types of what is read.
/// The result has no dark and gain arrays.
Arithmetic choose_arithmetic(const Job& job, const std::vector<DType>& types);

/// Whether any operation but `--rescale` does arithmetic.
bool computes_before_rescale(const Job& job);

/// The view whose result is the mean in the window of `--air`, for each of these frames.
View air_view(const Request& request, View view, const ReferenceLayout& frames);

void check_selection(const Selection& selection, std::string_view flag);

// These shape the view before and after `reshape`. Ragged items have their own uses for them.

/// The chosen series under the request's `--axes` and `--rename`.
struct Regrouped {
  View view;
  /// Set where the series' strides cannot express the new axes. The view is then of this row-major
  /// copy, and has no source.
  std::shared_ptr<const ArraySpec> copy;
};
Regrouped regroup(const Job& job, std::vector<std::string>& warnings);

void rename_axes(const Request& request, bool must_exist, View& view);

void select(const Selection& selection, View& view);

/// Narrows `axis` as Python would. Returns false if nothing is left or the index is out of range.
bool apply_selection(const AxisSelection& selection, ViewAxis& axis);

/// Sets the view's order. With no `names`, the axes follow `fallback`.
void arrange(std::string_view names, DefaultOrder fallback, Layout layout, View& view);

// These follow from the finished view.

/// Adds the pixel sizes, origins and channels of the view's result.
void add_metadata(const View& view, const Request& request, ArrayInfo& array,
                  std::vector<std::string>& warnings);

/// Throws kBadData if the view reads a plane that no file holds, unless the request fills it.
void check_present(const Request& request, const View& view);

void check_fill(double fill, DType type);

// For `check`.

void refuse_if(bool wrong, std::string_view message);

/// Refuses all but distinct capital letters.
void check_letters(std::string_view letters, std::string_view flag);

template <typename Entry>
void check_letters(const std::vector<Entry>& entries, std::string_view flag) {
  std::string letters;
  for (const Entry& entry : entries) letters += entry.axis;
  check_letters(letters, flag);
}

}  // namespace restride
