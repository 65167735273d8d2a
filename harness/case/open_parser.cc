#include "harness/case/open_parser.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/text/reader.h"

namespace lockstep {
namespace {

using enum Token::Kind;

// Each call holds every input.
constexpr size_t kMostArguments = 1 << 22;

// A constant of the target's has a dot, so any other word that names no value is a mistake.
bool IsConstant(const std::string& word) {
  constexpr absl::string_view kWords[] = {"None",  "True", "False", "true",
                                          "false", "inf",  "nan",   "Ellipsis"};
  return absl::StrContains(word, '.') || DTypeNamed(word) || std::ranges::count(kWords, word) > 0;
}

class Parser : TextReader {
 public:
  Parser(absl::string_view text, const ParseOptions& options) : TextReader(text, options) {}

  absl::StatusOr<OpenProgram> Parse() {
    LS_RETURN_IF_ERROR(WithPlace(ParseLines()));
    return OpenProgram{std::move(graph_), std::move(directives_)};
  }

 private:
  absl::Status ParseLines() {
    LS_RETURN_IF_ERROR(ParseHeader());
    for (; token_.kind != kEndOfFile; Advance()) {
      error_line_ = token_.line;
      if (token_.kind != kEndOfLine) LS_RETURN_IF_ERROR(ParseStatement());
      if (!AtLineEnd()) return Expected("the end of the line");
    }
    return returned_ ? absl::OkStatus()
                     : Invalid("the graph has no 'return' line; is the file cut short?");
  }

  absl::Status ParseStatement() {
    if (token_.kind != kWord) return Expected("a statement");
    const bool defines = absl::StrContains(":=,(", lexer_.PeekChar());
    if (!defines && !region_ && Skip(kWord, "input")) return ParseInput();
    if (!defines && returned_ && Skip(kWord, "call")) {
      if (graph_.calls.size() * graph_.inputs.size() > kMostArguments)
        return Invalid("the calls are past the limit of ", kMostArguments, " arguments");
      graph_.calls.push_back(graph_.calls.back());
      return absl::OkStatus();
    }
    const bool of_graph = defines || At(kWord, "region") || At(kWord, "return");
    if (of_graph && returned_) return Invalid("only 'call' and 'input' lines may follow 'return'");
    if (Skip(kWord, "return")) return ParseReturn();
    if (defines) return ParseStep();
    if (region_) return Expected("an op or the region's 'return'");
    if (Skip(kWord, "region")) return ParseRegionHead();
    if (At(kWord, "const") || At(kWord, "expect") || At(kWord, "call"))
      return Invalid(At(kWord, "call") ? "'call' comes after 'return'"
                                       : Quoted(token_.text) + " is for graphs of Lockstep's ops");
    directives_.push_back(ParseDirective());
    return absl::OkStatus();
  }

  OpenFunction& function() { return region_ ? region_->second : graph_; }
  std::set<std::string>& names() { return region_ ? region_names_ : names_; }

  absl::Status Define(const std::string& name) {
    if (!IsPlainName(name)) return Invalid("the name ", Quoted(name), " is not a plain word");
    return names().insert(name).second ? absl::OkStatus()
                                       : Invalid(Quoted(name), " is already defined");
  }

  absl::Status ParseTerms(absl::string_view close, std::vector<OpenTerm>& terms) {
    return ParseList(close, [&]() -> absl::Status {
      std::string key;
      if (token_.kind == kWord && lexer_.PeekChar() == '=') {
        key = token_.text;
        if (std::ranges::count(terms, key, &OpenTerm::key) > 0)
          return Invalid("the argument ", Quoted(key), " is given twice");
        Advance();
        Advance();
      }
      LS_ASSIGN_OR_RETURN(terms.emplace_back(), ParseTerm());
      terms.back().key = key;
      return absl::OkStatus();
    });
  }

  absl::StatusOr<OpenTerm> ParseTerm() {
    OpenTerm term = {OpenTerm::Kind::kGroup, token_.text};
    if (token_.kind == kWord && lexer_.PeekChar() == '(') Advance();
    if (const bool list = Skip(kSymbol, "["); list || Skip(kSymbol, "(")) {
      LS_RETURN_IF_ERROR(ParseTerms(list ? "]" : ")", term.items));
      return term;
    }
    if (token_.kind == kString) {
      term.kind = OpenTerm::Kind::kString;
    } else if (double number; token_.kind == kNumber) {
      if (ReadNumber(term.text, number) == std::errc::invalid_argument) return Expected("a number");
      term.kind = OpenTerm::Kind::kNumber;
    } else if (token_.kind != kWord) {
      return Expected("an argument");
    } else if (names().contains(term.text)) {
      term.kind = OpenTerm::Kind::kValue;
    } else if (IsConstant(term.text)) {
      term.kind = OpenTerm::Kind::kWord;
    } else {
      return Invalid(Quoted(term.text), " is not defined on an earlier line");
    }
    Advance();
    return term;
  }

  absl::Status ParseTensor(OpenArgument& argument) {
    while (token_.kind == kWord) {
      const std::string key = token_.text;
      // `x: f32[2] grad = 1` gives a value, and `offset=1` an attribute.
      const bool is_flag = lexer_.PeekChar() != '=' || key == "grad" || key == "parameter";
      Advance();
      OpenTerm& attribute = argument.attributes.emplace_back(OpenTerm{.text = "True"});
      if (!is_flag) {
        Advance();
        LS_ASSIGN_OR_RETURN(attribute, ParseTerm());
      }
      attribute.key = key;
    }
    if (!Skip(kSymbol, "=")) return absl::OkStatus();
    LS_ASSIGN_OR_RETURN(argument.data, ParseData(argument.type));
    return absl::OkStatus();
  }

  absl::Status ParseInput() {
    LS_ASSIGN_OR_RETURN(const Declared declared, ParseDeclared());
    OpenArgument argument = {.type = declared.type.value_or(TensorType())};
    if (declared.type) {
      LS_RETURN_IF_ERROR(ParseTensor(argument));
    } else {
      LS_RETURN_IF_ERROR(Require("="));
      LS_ASSIGN_OR_RETURN(argument.number, ParseTerm());
      if (argument.number->kind != OpenTerm::Kind::kNumber &&
          argument.number->kind != OpenTerm::Kind::kWord)
        return Invalid("an input with no type takes a number");
    }
    if (!returned_) {
      LS_RETURN_IF_ERROR(Define(declared.name));
      graph_.inputs.push_back(declared.name);
    } else if (graph_.calls.size() == 1 || !graph_.calls[0].contains(declared.name)) {
      return Invalid("after 'return', an 'input' line gives a later 'call' one of the inputs");
    }
    graph_.calls.back()[declared.name] = std::move(argument);
    return absl::OkStatus();
  }

  absl::Status ParseRegionHead() {
    const std::string name = token_.text;
    LS_RETURN_IF_ERROR(Define(name));
    region_.emplace(name, OpenFunction());
    region_names_.clear();
    for (const auto& [earlier, region] : graph_.regions) region_names_.insert(earlier);
    Advance();
    LS_RETURN_IF_ERROR(Require("("));
    return ParseList(")", [&]() -> absl::Status {
      LS_ASSIGN_OR_RETURN(const Declared input, ParseDeclared());
      function().inputs.push_back(input.name);
      return Define(input.name);
    });
  }

  absl::Status ParseStep() {
    if (++steps_ > kMaxNodes) return Invalid("the graph is past the limit of ", kMaxNodes, " ops");
    OpenStep step;
    for (bool more = lexer_.PeekChar() != '('; more; more = !Skip(kSymbol, "=")) {
      LS_ASSIGN_OR_RETURN(const Declared result, ParseDeclared());
      step.results.push_back(result.name);
      if (result.type) step.declared[result.name] = *result.type;
      if (At(kSymbol, "=")) continue;
      LS_RETURN_IF_ERROR(Require(","));
      step.unpacks = true;
    }
    if (token_.kind != kWord) return Expected("an op");
    step.op = token_.text;
    Advance();
    LS_RETURN_IF_ERROR(Require("("));
    LS_RETURN_IF_ERROR(ParseTerms(")", step.arguments));
    for (const std::string& name : step.results) LS_RETURN_IF_ERROR(Define(name));
    function().steps.push_back(std::move(step));
    return absl::OkStatus();
  }

  absl::Status ParseReturn() {
    bool comma = false;
    for (bool more = !AtLineEnd(); more; more = comma && !AtLineEnd()) {
      LS_ASSIGN_OR_RETURN(function().outputs.emplace_back(), ParseTerm());
      comma = Skip(kSymbol, ",");
    }
    returned_ = !region_;
    if (returned_) return absl::OkStatus();
    function().returns_one = function().outputs.size() == 1 && !comma;
    graph_.regions.push_back(*std::exchange(region_, std::nullopt));
    return absl::OkStatus();
  }

  OpenGraph graph_ = {.calls = {{}}};
  std::vector<Directive> directives_;
  std::optional<std::pair<std::string, OpenFunction>> region_;  // The one that is being read.
  std::set<std::string> names_, region_names_;
  int steps_ = 0;
  bool returned_ = false;
};

}  // namespace

bool HasOpenGraph(absl::string_view text, const OpRegistry& ops) {
  const std::string utf8 = ToUtf8(text).value_or("");
  Lexer lexer(utf8);
  bool found = false, may_be_op = true;
  int depth = 0;
  for (Token token = lexer.Next(); token.kind != kEndOfFile; token = lexer.Next()) {
    if (token.kind == kError) lexer.RestOfLine();
    if (may_be_op && token.kind == kWord && lexer.PeekChar() == '(' && token.text != "file" &&
        token.text != "return") {
      if (!absl::StrContains(token.text, "::")) return false;
      found |= ops.Find(token.text) == nullptr;
    }
    const char symbol = token.kind == kSymbol ? token.text[0] : ' ';
    depth += symbol == '(' || symbol == '[' ? 1 : symbol == ')' || symbol == ']' ? -1 : 0;
    may_be_op = token.kind == kEndOfLine || (symbol == '=' && depth <= 0);
  }
  return found;
}

absl::StatusOr<OpenProgram> ParseOpenProgram(absl::string_view text, const ParseOptions& options) {
  LS_ASSIGN_OR_RETURN(const std::string utf8, ToUtf8(text));
  return Parser(utf8, options).Parse();
}

}  // namespace lockstep
