#include "compiler/text/lexer.h"

#include <iconv.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"

namespace lockstep {
namespace {

constexpr int kMaxBracketDepth = 32;

bool StartsWord(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool ContinuesWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

size_t WordLength(absl::string_view text) {
  size_t n = 0;
  while (n < text.size() && (ContinuesWord(text[n]) || text.substr(n, 2) == "::"))
    n += text[n] == ':' ? 2 : 1;
  return n;
}

size_t NumberLength(absl::string_view text) {
  size_t n = 1;
  while (n < text.size() && (ContinuesWord(text[n]) ||
                             ((text[n] == '-' || text[n] == '+') && (text[n - 1] | 0x20) == 'e')))
    ++n;
  return n;
}

}  // namespace

absl::StatusOr<std::string> ToUtf8(absl::string_view bytes) {
  if (!absl::StartsWith(bytes, "\xff\xfe") && !absl::StartsWith(bytes, "\xfe\xff")) {
    return std::string(absl::StripPrefix(bytes, "\xef\xbb\xbf"));
  }
  std::string input(bytes), output(2 * bytes.size(), '\0');
  char *from = input.data(), *to = output.data();
  size_t unread = input.size(), room = output.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return Unavailable("this system cannot convert UTF-16");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0) return Invalid("the file starts like UTF-16 but is not; save it as UTF-8");
  output.resize(output.size() - room);
  return output;
}

bool IsPlainName(absl::string_view text) {
  return !text.empty() && StartsWord(text[0]) &&
         std::all_of(text.begin(), text.end(), ContinuesWord);
}

std::string StringLiteral(absl::string_view text) {
  const std::string escaped = absl::Utf8SafeCEscape(text);
  return absl::StrCat("\"", Printable(escaped) == escaped ? escaped : absl::CEscape(text), "\"");
}

void Lexer::SkipSpaces() {
  // A no-break space is what a web page leaves in pasted text.
  while (absl::ConsumePrefix(&rest_, " ") || absl::ConsumePrefix(&rest_, "\t") ||
         absl::ConsumePrefix(&rest_, "\xc2\xa0")) {
  }
}

bool Lexer::SkipLineEnd() {
  if (absl::StartsWith(rest_, "#"))
    rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
  const bool carriage_return = absl::ConsumePrefix(&rest_, "\r");
  if (!absl::ConsumePrefix(&rest_, "\n") && !carriage_return) return false;
  ++line_;
  return true;
}

char Lexer::PeekChar() {
  SkipSpaces();
  return rest_.empty() ? '\0' : rest_[0];
}

Token Lexer::Take(Token::Kind kind, size_t length) {
  Token token = {kind, std::string(rest_.substr(0, length)), line_};
  rest_.remove_prefix(length);
  return token;
}

// Zero if the string that opens at `start` does not close on its line.
size_t Lexer::QuotedLength(size_t start) const {
  for (size_t i = start + 1; i < rest_.size() && rest_[i] != '\n' && rest_[i] != '\r'; ++i) {
    if (rest_[i] == '"') return i + 1 - start;
    if (rest_[i] == '\\') ++i;
  }
  return 0;
}

Token Lexer::Next() {
  using enum Token::Kind;
  for (SkipSpaces(); SkipLineEnd(); SkipSpaces()) {
    if (open_brackets_ == 0) return {kEndOfLine, "", line_ - 1};
  }
  if (rest_.empty()) return {kEndOfFile, "", line_};
  const char c = rest_[0];
  if (StartsWord(c)) return Take(kWord, WordLength(rest_));
  if (absl::ascii_isdigit(c) || c == '-' || c == '+' || c == '.')
    return Take(kNumber, NumberLength(rest_));
  if (c == '"') {
    const size_t length = QuotedLength(0);
    if (length == 0) return {kError, "a string is not closed", line_};
    Token token = Take(kString, length);
    if (!absl::CUnescape(token.text.substr(1, length - 2), &token.text))
      return {kError, "a string has a bad escape", line_};
    return token;
  }
  if (c == '[' || c == '(') ++open_brackets_;
  if (c == ']' || c == ')') open_brackets_ = std::max(open_brackets_ - 1, 0);
  if (open_brackets_ > kMaxBracketDepth)
    return {kError, absl::StrCat("brackets are nested past the limit of ", kMaxBracketDepth),
            line_};
  if (absl::StrContains("[]():,=", c)) return Take(kSymbol, 1);
  return {kError, absl::StrCat("unexpected character '", absl::CHexEscape(rest_.substr(0, 1)), "'"),
          line_};
}

std::string Lexer::RestOfLine() {
  SkipSpaces();
  size_t n = 0;
  while (n < rest_.size() && rest_[n] != '\n' && rest_[n] != '\r' &&
         !(rest_[n] == '#' && (n == 0 || absl::ascii_isspace(rest_[n - 1])))) {
    n += rest_[n] == '"' ? std::max<size_t>(QuotedLength(n), 1) : 1;
  }
  return std::string(absl::StripAsciiWhitespace(Take(Token::Kind::kWord, n).text));
}

}  // namespace lockstep
