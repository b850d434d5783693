#include "formats/naming/pattern.h"

#include <algorithm>

#include "base/fail.h"
#include "store/paths.h"

namespace restride::naming {
namespace {

using Token = Pattern::Token;
using TokenKind = Token::Kind;

constexpr std::size_t kMostTokens = 64;

bool is_stretchy(TokenKind kind) {
  return kind == TokenKind::kAnything || kind == TokenKind::kName;
}

bool is_numeric(TokenKind kind) { return kind == TokenKind::kDigits || kind == TokenKind::kNumber; }

Token parse_placeholder(std::string_view inside) {
  std::string_view form = inside;
  std::string name = to_lower(take_until(form, ':'));
  if (name == "guid" && form.empty()) return {TokenKind::kGuid};
  if (name == "well" && form.empty()) return {TokenKind::kWell, name};
  if (name == "row" && form.empty()) return {TokenKind::kRow, name};
  if (name == "col" && form.empty()) return {TokenKind::kDigits, name};
  const bool is_axis = name.size() == 1 && is_letter(name[0]);
  if (name == "y" || name == "x" || name == "s") {
    fail(ErrorCode::kInvalidRequest,
         "--pattern cannot have {{{}}}: Y, X and S are the axes of each frame", inside);
  }
  if (is_axis) name[0] = static_cast<char>(name[0] - 'a' + 'A');
  if (is_axis || name == "field") {
    if (form.empty()) return {TokenKind::kDigits, name};
    if (form == "name") return {TokenKind::kName, name};
    if (form == "number" && is_axis) return {TokenKind::kNumber, name};
  }
  fail(ErrorCode::kInvalidRequest,
       "--pattern has no {{{}}}: it takes an axis letter, as in {{T}}, {{Z:number}} or {{C:name}}, "
       "and {{well}}, {{row}}, {{col}}, {{field}}, {{guid}} and *",
       inside);
}

/// Tries each token at each position at most once.
class Matcher {
 public:
  Matcher(const std::vector<Token>& tokens, std::string_view path, bool is_greedy)
      : tokens_(tokens),
        path_(path),
        is_greedy_(is_greedy),
        starts_(tokens.size() + 1),
        failed_(tokens.size() * (path.size() + 1)) {
    for (std::size_t at = find_guid(path); at != kNowhere; at = find_guid(path, at + kGuidLength)) {
      guids_.push_back(at);
    }
  }

  bool match(std::size_t token = 0, std::size_t at = 0) {
    starts_[token] = at;
    if (token == tokens_.size()) return at == path_.size();
    const std::size_t state = token * (path_.size() + 1) + at;
    if (failed_[state]) return false;
    const auto [least, most] = lengths(token, at);
    const bool ascends = !is_greedy_ && is_stretchy(tokens_[token].kind);
    for (std::size_t tried = 0; least + tried <= most; ++tried) {
      const std::size_t end = at + (ascends ? least + tried : most - tried);
      if (may_end(token, at, end) && match(token + 1, end)) return true;
    }
    failed_[state] = true;
    return false;
  }

  std::string_view captured(std::size_t token) const {
    return path_.substr(starts_[token], starts_[token + 1] - starts_[token]);
  }

 private:
  struct Lengths {
    std::size_t least = 1;
    std::size_t most = 0;
  };

  char letter(std::size_t at) const { return at < path_.size() ? path_[at] : '\0'; }
  bool starts_guid(std::size_t at) const { return std::ranges::binary_search(guids_, at); }

  /// The digits of a GUID are no part of the number before it.
  std::size_t skip(std::size_t at, bool (*is_skipped)(char)) const {
    while (is_skipped(letter(at)) && !starts_guid(at)) ++at;
    return at;
  }

  /// A wildcard before a number takes none of it.
  bool splits_number(std::size_t token, std::size_t at) const {
    if (token == 0 || at == 0 || !is_stretchy(tokens_[token - 1].kind)) return false;
    const char before = letter(at - 1);
    if (is_digit(before) && is_digit(letter(at))) return true;
    return tokens_[token].kind == TokenKind::kNumber && is_digit(letter(at)) &&
           (before == '-' || (before == '.' && is_digit(letter(at - 2))));
  }

  Lengths lengths(std::size_t token, std::size_t at) const {
    const Token& own = tokens_[token];
    if (own.kind == TokenKind::kLiteral) {
      return path_.substr(at).starts_with(own.text) ? Lengths{own.text.size(), own.text.size()}
                                                    : Lengths{};
    }
    if (own.kind == TokenKind::kGuid) {
      return starts_guid(at) ? Lengths{kGuidLength, kGuidLength} : Lengths{};
    }
    if (is_stretchy(own.kind)) {
      return {own.kind == TokenKind::kName, std::min(path_.find('/', at), path_.size()) - at};
    }
    if (splits_number(token, at)) return {};
    std::size_t digits = at;
    if (own.kind == TokenKind::kWell || own.kind == TokenKind::kRow) {
      digits = skip(at, is_letter);
      if (own.kind == TokenKind::kRow && digits > at)
        return {1, std::min<std::size_t>(digits - at, 2)};
      if (own.kind == TokenKind::kWell && (digits == at || digits > at + 2)) return {};
    } else if (own.kind == TokenKind::kNumber && (letter(at) == '-' || letter(at) == '+')) {
      ++digits;
    }
    std::size_t end = skip(digits, is_digit);
    if (own.kind == TokenKind::kNumber && end > digits && letter(end) == '.') {
      end = skip(end + 1, is_digit);
    }
    return {digits + 1 - at, end - at};
  }

  bool may_end(std::size_t token, std::size_t at, std::size_t end) const {
    const TokenKind kind = tokens_[token].kind;
    if (kind == TokenKind::kLiteral || kind == TokenKind::kGuid) return true;
    if (is_stretchy(kind)) {
      return std::ranges::none_of(
          guids_, [&](std::size_t guid) { return end > guid && end < guid + kGuidLength; });
    }
    if (kind == TokenKind::kRow && is_letter(letter(at))) return true;
    if (!is_digit(letter(end - 1))) return false;
    if (token + 1 < tokens_.size() && tokens_[token + 1].kind == TokenKind::kLiteral) return true;
    const bool has_decimals = letter(end) == '.' && is_digit(letter(end + 1));
    const bool took_decimals = path_.substr(at, end - at).find('.') != kNowhere;
    if (kind == TokenKind::kNumber && has_decimals && !took_decimals) return false;
    return !is_digit(letter(end)) || starts_guid(end);
  }

  const std::vector<Token>& tokens_;
  std::string_view path_;
  bool is_greedy_;
  std::vector<std::size_t> guids_;
  std::vector<std::size_t> starts_;
  std::vector<bool> failed_;
};

bool is_same_value(TokenKind kind, std::string_view one, std::string_view other) {
  return one == other || (kind == TokenKind::kDigits && take_digits(one) == take_digits(other));
}

AxisValue::Kind value_kind(TokenKind kind) {
  return kind == TokenKind::kName ? AxisValue::Kind::kText : AxisValue::Kind::kSignedNumber;
}

bool fill_place(const std::vector<Token>& tokens, const Matcher& matcher, Place& place) {
  std::string_view well, row, column, field;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const auto& [kind, name] = tokens[at];
    if (kind == TokenKind::kLiteral || name.empty()) continue;
    const std::string_view text = matcher.captured(at);
    if (name.size() == 1) {
      const auto known = std::ranges::find(place.values, name[0], &AxisValue::axis);
      if (known == place.values.end()) {
        place.add(name[0], text, value_kind(kind));
      } else if (!is_same_value(kind, known->text, text)) {
        return false;
      }
      if (name == "C" && kind == TokenKind::kName) place.channel_name = text;
      continue;
    }
    std::string_view& part = name == "well"  ? well
                             : name == "row" ? row
                             : name == "col" ? column
                                             : field;
    if (!part.empty() && !is_same_value(kind, part, text)) return false;
    part = text;
  }
  const std::optional<std::int64_t> row_number = to_row(row);
  const std::optional<std::int64_t> column_number = to_integer(column);
  if (const std::optional<Well> named = to_well(well)) {
    place.add_well(*named);
  } else if (row_number && column_number) {
    place.add_well({*row_number, *column_number});
  } else {
    place.add_site("", well);
    place.add_site("row", row);
    place.add_site("column", column);
  }
  place.add_site("field", field);
  return true;
}

}  // namespace

Pattern::Pattern(std::string_view text) : text_(text), depth_(count_levels(text)) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view part = take_until(rest, '/');
    if (part.empty() || part == "." || part == ".." || text.ends_with('/')) {
      fail(ErrorCode::kInvalidRequest,
           "--pattern '{}' is no path below the INPUT folder: start it with a name in that "
           "folder, and end it with the files' names",
           text);
    }
  }
  while (!text.empty()) {
    const std::size_t special = std::min(text.find_first_of("{}*"), text.size());
    std::size_t length = special;
    if (special > 0) {
      append({TokenKind::kLiteral, std::string(text.substr(0, special))});
    } else if (text[0] == '*') {
      length = std::min(text.find_first_not_of('*'), text.size());
      append({TokenKind::kAnything});
    } else if (const std::size_t close = text.find('}'); text[0] == '{' && close != kNowhere) {
      length = close + 1;
      append(parse_placeholder(text.substr(1, close - 1)));
    } else {
      fail(ErrorCode::kInvalidRequest,
           "--pattern '{}' has a '{}' with no partner; * matches a brace in a name", text_,
           text[0]);
    }
    text.remove_prefix(length);
  }
}

void Pattern::append(Token token) {
  if (tokens_.size() == kMostTokens) {
    fail(ErrorCode::kInvalidRequest, "--pattern has more than {} parts", kMostTokens);
  }
  if (!tokens_.empty() && is_numeric(tokens_.back().kind) && token.kind == TokenKind::kDigits) {
    fail(ErrorCode::kInvalidRequest,
         "--pattern '{}' has nothing between {{{}}} and {{{}}} to tell their digits apart", text_,
         tokens_.back().text, token.text);
  }
  const auto gives = [&](const Token& other, std::string_view name) {
    return other.kind != TokenKind::kLiteral && other.text == name;
  };
  for (const Token& earlier : tokens_) {
    const auto excludes = [&](const Token& one, const Token& other) {
      return gives(one, "well") && (gives(other, "row") || gives(other, "col"));
    };
    if (excludes(earlier, token) || excludes(token, earlier)) {
      fail(ErrorCode::kInvalidRequest, "--pattern takes {{well}}, or else {{row}} and {{col}}");
    }
  }
  stretchy_tokens_ += is_stretchy(token.kind);
  tokens_.push_back(std::move(token));
}

bool Pattern::match(std::string_view path, Place& place) const {
  std::string_view above = path;
  for (int level = 0; level <= depth_; ++level) take_last_folder(above);
  const std::string_view below = path.substr(above.size());
  Matcher matcher(tokens_, below, true);
  if (!matcher.match() || !fill_place(tokens_, matcher, place)) return false;
  place.own_folders = depth_;
  if (stretchy_tokens_ < 2) return true;
  Matcher other(tokens_, below, false);
  other.match();
  for (std::size_t at = 0; at < tokens_.size(); ++at) {
    if (is_stretchy(tokens_[at].kind) || other.captured(at) == matcher.captured(at) ||
        tokens_[at].kind == TokenKind::kGuid) {
      continue;
    }
    fail(ErrorCode::kAmbiguousInput,
         "--pattern '{}' matches {} in two ways, with {} or {} for {{{}}}: spell out more of the "
         "name",
         text_, path, other.captured(at), matcher.captured(at), tokens_[at].text);
  }
  return true;
}

}  // namespace restride::naming
