#include "compiler/text/reader.h"

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "compiler/base/reads.h"
#include "compiler/base/shell.h"
#include "compiler/text/npy.h"

namespace lockstep {

using enum Token::Kind;

absl::StatusOr<Bits> ParseValue(const std::string& typed, DType dtype) {
  const std::string text = absl::AsciiStrToLower(typed);
  const auto bad = [&] {
    return Invalid(Quoted(typed), " is not a value of type ", NameOf(dtype));
  };
  if (dtype == DType::kBool && (text == "true" || text == "false")) return Bits{text == "true"};
  if (dtype == DType::kF32) {
    // Going through a double would round twice.
    if (float value; ReadNumber(text, value) == std::errc()) return BitsFromDouble(dtype, value);
  }
  if (IsFloat(dtype)) {
    double value = 0;
    const std::errc error = ReadNumber(text, value);
    if (error == std::errc::result_out_of_range) value = std::strtod(text.c_str(), nullptr);
    if (error == std::errc::invalid_argument) return bad();
    const Bits bits = BitsFromDouble(dtype, value);
    const bool overflows = std::isinf(BitsToDouble(dtype, bits)) && text.find("inf") == text.npos;
    if (overflows)
      return Invalid(Quoted(typed), " is too large for ", NameOf(dtype),
                     "; write inf if that is meant");
    return bits;
  }
  if (IsSigned(dtype)) {
    int64_t value = 0;
    if (ReadNumber(text, value) != std::errc() ||
        BitsToInt(dtype, BitsFromInt(dtype, value)) != value)
      return bad();
    return BitsFromInt(dtype, value);
  }
  Bits value = 0;
  if (ReadNumber(text, value) != std::errc() || value > HighestBits(dtype)) return bad();
  return value;
}

TextReader::TextReader(absl::string_view text, const ParseOptions& options)
    : options_(options), lexer_(text) {
  do Advance();
  while (token_.kind == kEndOfLine);
  error_line_ = token_.line;
}

bool TextReader::Skip(Token::Kind kind, absl::string_view text) {
  const bool here = At(kind, text);
  if (here) Advance();
  return here;
}

absl::Status TextReader::Require(absl::string_view symbol) {
  return Skip(kSymbol, symbol) ? absl::OkStatus() : Expected(Quoted(symbol));
}

absl::Status TextReader::WithPlace(const absl::Status& status) const {
  return Annotate(status, absl::StrCat(options_.file_name, ":", error_line_));
}

Directive TextReader::ParseDirective() {
  Directive directive = {token_.line, token_.text, lexer_.RestOfLine()};
  Advance();
  return directive;
}

absl::Status TextReader::Expected(absl::string_view what) {
  error_line_ = token_.line;
  if (token_.kind == kError) return Invalid(token_.text);
  return Invalid("expected ", what, ", found ",
                 token_.kind == kEndOfFile   ? "the end of the file"
                 : token_.kind == kEndOfLine ? "the end of the line"
                                             : Quoted(token_.text));
}

absl::Status TextReader::ParseHeader() {
  if (token_.kind == kEndOfFile)
    return Invalid("the file is empty; a case starts with 'lockstep 1'");
  if (!Skip(kWord, "lockstep"))
    return Invalid("this is not a case: the first line must be 'lockstep 1'");
  LS_ASSIGN_OR_RETURN(const int64_t version, ParseInt());
  if (version != kCaseFormatVersion) {
    return Invalid("the case has format version ", version, ", and this Lockstep reads version ",
                   kCaseFormatVersion);
  }
  return AtLineEnd() ? absl::OkStatus() : Expected("the end of the line");
}

absl::StatusOr<int64_t> TextReader::ParseInt() {
  int64_t value = 0;
  if (token_.kind != kNumber || ReadNumber(token_.text, value) != std::errc())
    return Expected("an integer");
  Advance();
  return value;
}

absl::StatusOr<Shape> TextReader::ParseInts() {
  Shape ints;
  LS_RETURN_IF_ERROR(Require("["));
  LS_RETURN_IF_ERROR(ParseList("]", [&]() -> absl::Status {
    LS_ASSIGN_OR_RETURN(ints.emplace_back(), ParseInt());
    return absl::OkStatus();
  }));
  return ints;
}

absl::StatusOr<TensorType> TextReader::ParseType() {
  const std::optional<DType> dtype = DTypeNamed(token_.text);
  if (token_.kind != kWord || !dtype) return Expected("a type such as f32[2,3]");
  Advance();
  TensorType type = {*dtype, {}};
  if (At(kSymbol, "[")) {
    LS_ASSIGN_OR_RETURN(type.shape, ParseInts());
  }
  LS_RETURN_IF_ERROR(CheckLimits(type));
  return type;
}

absl::StatusOr<TextReader::Declared> TextReader::ParseDeclared() {
  if (!AtName() || token_.text.empty()) return Expected("a name");
  Declared declared = {token_.text};
  Advance();
  if (Skip(kSymbol, ":")) {
    LS_ASSIGN_OR_RETURN(declared.type, ParseType());
  }
  return declared;
}

absl::Status TextReader::ParseElements(Tensor& tensor, int64_t& count) {
  if (Skip(kSymbol, "[")) return ParseList("]", [&] { return ParseElements(tensor, count); });
  if (token_.kind != kNumber && token_.kind != kWord) return Expected("a number");
  const absl::StatusOr<Bits> bits = ParseValue(token_.text, tensor.dtype());
  if (!bits.ok()) error_line_ = token_.line;
  LS_RETURN_IF_ERROR(bits.status());
  if (count < tensor.elements()) tensor.set_bits(count, *bits);
  ++count;
  Advance();
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TextReader::ParseFileValue(const TensorType& type) {
  LS_RETURN_IF_ERROR(Require("("));
  if (token_.kind != kString) return Expected("a file name in double quotes");
  if (!options_.folder) return Invalid("values in files are not available here");
  const std::string path =
      token_.text.starts_with("/") ? token_.text : *options_.folder + "/" + token_.text;
  Advance();
  LS_RETURN_IF_ERROR(Require(")"));
  if (!IsWithin(path, {*options_.folder}) && !IsWithin(path, options_.readable))
    return Invalid(path, " is outside the case's folder. To allow it, say --data ",
                   ShellQuoted(path));
  if (std::error_code ignored; std::filesystem::is_other(path, ignored))
    return Invalid(path, " is not a regular file");
  LS_ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(path));
  if (tensor.type() != type)
    return Invalid(path, " holds ", ToString(tensor.type()), ", not ", ToString(type));
  return tensor;
}

absl::StatusOr<Tensor> TextReader::ParseData(const TensorType& type) {
  if (Skip(kWord, "file")) return ParseFileValue(type);
  literal_bytes_ += type.bytes();
  if (literal_bytes_ > options_.max_literal_bytes) {
    return Invalid("the values in this file are past the limit of ", options_.max_literal_bytes,
                   " bytes; use file(\"x.npy\")");
  }
  const bool listed = At(kSymbol, "[");
  Tensor tensor(listed ? type : TensorType{type.dtype, {}});
  int64_t count = 0;
  LS_RETURN_IF_ERROR(ParseElements(tensor, count));
  if (!listed) return Tensor::Filled(type, tensor.bits(0));
  if (count != tensor.elements())
    return Invalid(ToString(type), " has ", tensor.elements(), " elements, but ", count,
                   " are given");
  return tensor;
}

}  // namespace lockstep
