#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/naming/place.h"

namespace restride::naming {

/// The text of `--pattern`.
class Pattern {
 public:
  struct Token {
    enum class Kind { kLiteral, kAnything, kGuid, kDigits, kNumber, kName, kWell, kRow };
    Kind kind = Kind::kLiteral;
    /// A literal's text, or else what it gives: an axis letter, "well", "row", "col" or "field".
    std::string text;
  };

  /// Throws kInvalidRequest.
  explicit Pattern(std::string_view text);

  /// How many folders it enters.
  int depth() const { return depth_; }

  /// Fills an empty `place` if the end of the path matches. The time is at most the pattern's
  /// length times the square of the path's. Throws kAmbiguousInput if two ways give different
  /// numbers.
  bool match(std::string_view path, Place& place) const;

 private:
  void append(Token token);

  std::string text_;
  std::vector<Token> tokens_;
  int depth_ = 0;
  int stretchy_tokens_ = 0;
};

}  // namespace restride::naming
