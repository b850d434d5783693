#include "proto/credentials.h"

#include <algorithm>
#include <fstream>

#include "base/fail.h"

namespace restride {
namespace {

/// Not by size and offset, since a secret may come through a pipe.
std::string read_secret_file(const std::string& path) {
  constexpr std::streamsize kMaxBytes = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxBytes, '\0');
  if (!file || file.read(text.data(), kMaxBytes).bad()) fail_errno("read", path);
  text.resize(file.gcount());
  return text;
}

}  // namespace

std::string read_pem_file(const std::string& path) {
  if (path.empty()) return {};
  std::string text = read_secret_file(path);
  if (text.find("-----BEGIN ") == std::string::npos) {
    fail(ErrorCode::kInvalidRequest, "{} is not a PEM file", path);
  }
  return text;
}

std::string parse_token(std::string_view text, std::string_view origin) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t\r\n";
  constexpr std::size_t kMaxTokenBytes = 4096;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  if (text.empty()) fail(ErrorCode::kInvalidRequest, "{} holds no token", origin);
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (text.size() > kMaxTokenBytes || !std::all_of(text.begin(), text.end(), is_visible)) {
    fail(ErrorCode::kInvalidRequest,
         "{} must hold only the token: one word of up to {} ASCII characters, not UTF-16", origin,
         kMaxTokenBytes);
  }
  return std::string(text);
}

std::string read_token_file(const std::string& path) {
  return parse_token(read_secret_file(path), path);
}

}  // namespace restride
