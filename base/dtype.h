#pragma once

#include <optional>

#include "restride/dtype.h"

namespace restride {

/// NumPy's kind letter: 'u', 'i' or 'f'.
char kind_of(DType type);

inline bool is_float(DType type) { return kind_of(type) == 'f'; }

/// The type of this kind letter and size in bytes, if there is one.
std::optional<DType> find_dtype(char kind, std::int64_t size);

}  // namespace restride
