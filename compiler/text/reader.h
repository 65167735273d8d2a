// What the parsers of a case's graph share: its tokens, header, types and tensors.

#ifndef LOCKSTEP_COMPILER_TEXT_READER_H_
#define LOCKSTEP_COMPILER_TEXT_READER_H_

#include <charconv>
#include <optional>
#include <string>

#include "absl/strings/strip.h"
#include "compiler/base/names.h"
#include "compiler/text/lexer.h"
#include "compiler/text/parser.h"

namespace lockstep {

template <typename T>
std::errc ReadNumber(absl::string_view text, T& value) {
  absl::ConsumePrefix(&text, "+");
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return end == text.end() ? error : std::errc::invalid_argument;
}

absl::StatusOr<Bits> ParseValue(const std::string& typed, DType dtype);

class TextReader {
 protected:
  // A value as it is declared to the left of "=".
  struct Declared {
    std::string name;
    std::optional<TensorType> type;
  };

  // Starts at the first token that is no line end. Both arguments must outlive it.
  TextReader(absl::string_view text, const ParseOptions& options);

  void Advance() { token_ = lexer_.Next(); }
  bool At(Token::Kind kind, absl::string_view text) const {
    return token_.kind == kind && token_.text == text;
  }
  bool AtLineEnd() const {
    return token_.kind == Token::Kind::kEndOfLine || token_.kind == Token::Kind::kEndOfFile;
  }
  bool AtName() const {
    return token_.kind == Token::Kind::kWord || token_.kind == Token::Kind::kString;
  }
  bool Skip(Token::Kind kind, absl::string_view text);
  absl::Status Require(absl::string_view symbol);
  absl::Status Expected(absl::string_view what);
  // Puts "FILE:LINE" before an error.
  absl::Status WithPlace(const absl::Status& status) const;

  // Items up to the closing symbol, with commas between them and perhaps after the last.
  template <typename Item>
  absl::Status ParseList(absl::string_view close, Item item) {
    while (!Skip(Token::Kind::kSymbol, close)) {
      LS_RETURN_IF_ERROR(item());
      if (!Skip(Token::Kind::kSymbol, ",") && !At(Token::Kind::kSymbol, close))
        return Expected(absl::StrCat("',' or '", close, "'"));
    }
    return absl::OkStatus();
  }

  absl::Status ParseHeader();
  Directive ParseDirective();
  absl::StatusOr<int64_t> ParseInt();
  absl::StatusOr<Shape> ParseInts();
  absl::StatusOr<TensorType> ParseType();
  absl::StatusOr<Declared> ParseDeclared();
  absl::StatusOr<Tensor> ParseData(const TensorType& type);

  const ParseOptions& options_;
  Lexer lexer_;
  Token token_;
  int error_line_ = 1;

 private:
  absl::Status ParseElements(Tensor& tensor, int64_t& count);
  absl::StatusOr<Tensor> ParseFileValue(const TensorType& type);

  int64_t literal_bytes_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TEXT_READER_H_
