#pragma once

#include <cstdint>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

/// Takes the sizes and every planned channel from the summary whose marker is at `offset`.
void read_micromanager_summary(Reader& reader, std::int64_t offset, FileStack& stack);

}  // namespace restride::tiff
