// Splits the text of a case into tokens. Comments, blank lines and line ends inside brackets are
// skipped; LF, CRLF and CR all end a line.

#ifndef LOCKSTEP_COMPILER_TEXT_LEXER_H_
#define LOCKSTEP_COMPILER_TEXT_LEXER_H_

#include <string>

#include "compiler/base/status.h"

namespace lockstep {

// Drops a byte-order mark, and converts UTF-16 that has one to UTF-8.
absl::StatusOr<std::string> ToUtf8(absl::string_view bytes);

// Whether `text` reads back as one word, and so needs no quotes.
bool IsPlainName(absl::string_view text);

// In double quotes, with escapes.
std::string StringLiteral(absl::string_view text);

struct Token {
  enum class Kind { kWord, kNumber, kString, kSymbol, kEndOfLine, kEndOfFile, kError };

  Kind kind = Kind::kEndOfFile;
  std::string text;  // A string's content, or an error's message.
  int line = 1;
};

class Lexer {
 public:
  explicit Lexer(absl::string_view text) : rest_(text) {}

  Token Next();
  // The next character that is not a space, or '\0' at the end.
  char PeekChar();
  // The raw text up to a comment or the end of the line, trimmed.
  std::string RestOfLine();

 private:
  void SkipSpaces();
  bool SkipLineEnd();
  Token Take(Token::Kind kind, size_t length);
  size_t QuotedLength(size_t start) const;

  absl::string_view rest_;
  int line_ = 1;
  int open_brackets_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TEXT_LEXER_H_
