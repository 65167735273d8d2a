#include "compiler/text/parser.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "compiler/base/names.h"
#include "compiler/ir/builder.h"
#include "compiler/text/reader.h"

namespace lockstep {
namespace {

using enum Token::Kind;

class Parser : TextReader {
 public:
  Parser(absl::string_view text, const ParseOptions& options)
      : TextReader(text, options), builder_(options.ops) {}

  absl::StatusOr<Program> Parse(bool whole_file) {
    LS_RETURN_IF_ERROR(WithPlace(ParseLines(whole_file)));
    return std::move(program_);
  }

 private:
  bool AtNumber() const {
    const bool spelled =
        At(kWord, "inf") || At(kWord, "nan") || At(kWord, "true") || At(kWord, "false");
    return token_.kind == kNumber || (spelled && !values_.contains(token_.text));
  }

  absl::Status ParseLines(bool whole_file) {
    if (whole_file) LS_RETURN_IF_ERROR(ParseHeader());
    for (; token_.kind != kEndOfFile; Advance()) {
      error_line_ = token_.line;
      if (token_.kind != kEndOfLine) LS_RETURN_IF_ERROR(ParseStatement(whole_file));
      LS_RETURN_IF_ERROR(builder_.status());
      if (!AtLineEnd()) return Expected("the end of the line");
    }
    if (!outputs_) return Invalid("the graph has no 'return' line; is the file cut short?");
    LS_ASSIGN_OR_RETURN(program_.graph, builder_.Finish(*outputs_));
    for (const auto& [line, node, earlier] : edges_) {
      const std::vector<int>& after = program_.graph.nodes[node].after;
      if (std::binary_search(after.begin(), after.end(), earlier)) continue;
      error_line_ = line;
      return Invalid("no write or custom op orders this line after ",
                     Quoted(program_.graph.nodes[earlier].name()), "; remove it from 'after'");
    }
    return CheckExpectedGradients();
  }

  absl::Status CheckExpectedGradients() {
    const Graph& graph = program_.graph;
    absl::flat_hash_set<std::string> computed;
    for (int input : graph.GradientInputs()) computed.insert(graph.nodes[input].name());
    for (const auto& [line, name] : gradients_) {
      if (computed.contains(name)) continue;
      error_line_ = line;
      return Invalid("the graph does not compute the gradient of ", Quoted(name),
                     graph.Has(OpKind::kBackward) ? ", which is not an input with 'grad'"
                                                  : ": it has no 'backward' line");
    }
    return absl::OkStatus();
  }

  absl::Status ParseStatement(bool whole_file) {
    if (!AtName()) return Expected("a statement");
    const char next = lexer_.PeekChar();
    const bool defines =
        next == ':' || next == '=' || next == ',' || next == '(' || token_.kind == kString;
    const bool of_graph =
        defines || token_.text == "input" || token_.text == "const" || token_.text == "return";
    if (of_graph && outputs_) return Invalid("only 'expect' lines may follow 'return'");
    if (token_.text == "return" && (next == '(' || !defines)) return ParseReturn();
    if (defines) return ParseNode();
    if (of_graph) return ParseLeaf();
    if (!whole_file) return Expected("a line of a graph");
    if (Skip(kWord, "expect")) return ParseExpectation();
    program_.directives.push_back(ParseDirective());
    return absl::OkStatus();
  }

  absl::Status Define(const std::string& name, Expr value) {
    LS_RETURN_IF_ERROR(builder_.status());
    if (!values_.emplace(name, value).second) return Invalid(Quoted(name), " is already defined");
    builder_.SetName(value, name);
    return absl::OkStatus();
  }

  absl::StatusOr<Expr> ParseUse() {
    if (!AtName()) return Expected("the name of a value");
    const auto found = values_.find(token_.text);
    if (found == values_.end())
      return Invalid(Quoted(token_.text), " is not defined on an earlier line");
    Advance();
    return found->second;
  }

  absl::Status ParseLeaf() {
    const bool is_input = token_.text == "input";
    Advance();
    LS_ASSIGN_OR_RETURN(const Declared declared, ParseDeclared());
    if (!declared.type) return Expected("':' and a type");
    Attrs attrs;
    while (is_input && token_.kind == kWord) {
      if (Skip(kWord, "grad")) {
        attrs.Set({"grad", true});
      } else {
        LS_RETURN_IF_ERROR(At(kWord, "strides") ? ParseAttr(attrs)
                                                : Expected("'grad', 'strides' or '='"));
      }
    }
    Tensor data;
    if (!is_input || !AtLineEnd()) {
      LS_RETURN_IF_ERROR(Require("="));
      LS_ASSIGN_OR_RETURN(data, ParseData(*declared.type));
    }
    return Define(declared.name, is_input ? builder_.Input("", *declared.type, attrs, data)
                                          : builder_.Constant(data));
  }

  absl::Status ParseAttr(Attrs& attrs) {
    const std::string key = token_.text;
    if (attrs.Find(key)) return Invalid("the attribute ", Quoted(key), " is given twice");
    Advance();
    LS_RETURN_IF_ERROR(Require("="));
    if (At(kSymbol, "[")) {
      LS_ASSIGN_OR_RETURN(Shape ints, ParseInts());
      attrs.Set({key, std::move(ints)});
      return absl::OkStatus();
    }
    if (!AtName() && token_.kind != kNumber) return Expected("a value");
    const std::string word = token_.kind == kString ? "" : absl::AsciiStrToLower(token_.text);
    if (int64_t integer; word != "-0" && ReadNumber(word, integer) == std::errc()) {
      attrs.Set({key, integer});
    } else if (double real; ReadNumber(word, real) == std::errc()) {
      attrs.Set({key, real});
    } else if (word == "true" || word == "false") {
      attrs.Set({key, word == "true"});
    } else {
      attrs.Set({key, token_.text});
    }
    Advance();
    return absl::OkStatus();
  }

  // A number in place of an operand becomes a constant of the dtype of the last named operand that
  // is not bool. `inf`, `nan`, `true` and `false` are numbers unless a value has that name.
  absl::Status ParseArguments(Exprs& operands, Attrs& attrs) {
    std::vector<std::pair<size_t, std::string>> numbers;
    DType dtype = DType::kF32;
    LS_RETURN_IF_ERROR(Require("("));
    LS_RETURN_IF_ERROR(ParseList(")", [&]() -> absl::Status {
      if (token_.kind == kWord && lexer_.PeekChar() == '=') return ParseAttr(attrs);
      if (AtNumber()) {
        numbers.emplace_back(operands.size(), token_.text);
        operands.emplace_back();
        Advance();
        return absl::OkStatus();
      }
      LS_ASSIGN_OR_RETURN(operands.emplace_back(), ParseUse());
      if (operands.back().dtype() != DType::kBool) dtype = operands.back().dtype();
      return absl::OkStatus();
    }));
    for (const auto& [position, text] : numbers) {
      const DType type = text == "true" || text == "false" ? DType::kBool : dtype;
      LS_ASSIGN_OR_RETURN(const Bits bits, ParseValue(text, type));
      operands[position] = builder_.ScalarBits(type, bits);
    }
    return absl::OkStatus();
  }

  absl::Status ParseNode() {
    std::vector<Declared> declared;
    if (lexer_.PeekChar() != '(') {
      do {
        LS_ASSIGN_OR_RETURN(declared.emplace_back(), ParseDeclared());
      } while (Skip(kSymbol, ","));
      LS_RETURN_IF_ERROR(Require("="));
    }
    if (token_.kind != kWord) return Expected("an op");
    const std::string op = token_.text;
    Advance();
    // What the line does not name gets a name that no user would pick for another value.
    builder_.StartScope(absl::StrCat("_", builder_.size(), "."));
    Exprs operands;
    Attrs attrs;
    LS_RETURN_IF_ERROR(ParseArguments(operands, attrs));
    Types types;
    for (const Declared& result : declared) {
      if (result.type) types.push_back(*result.type);
    }
    const Exprs results = op == "foreign" ? builder_.Foreign(operands, attrs, types)
                                          : builder_.MultiOp(op, operands, attrs);
    LS_RETURN_IF_ERROR(builder_.status());
    if (!declared.empty() && declared.size() != results.size())
      return Invalid(op, " has ", results.size(), " results, not ", declared.size());
    for (size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].type && *declared[i].type != results[i].type()) {
        return Invalid(Quoted(declared[i].name), " is declared ", ToString(*declared[i].type),
                       ", but ", op, " gives ", ToString(results[i].type()));
      }
      LS_RETURN_IF_ERROR(Define(declared[i].name, results[i]));
    }
    for (bool more = Skip(kWord, "after"); more; more = Skip(kSymbol, ",")) {
      LS_ASSIGN_OR_RETURN(const Expr earlier, ParseUse());
      edges_.emplace_back(error_line_, results[0].value().node, earlier.value().node);
    }
    return absl::OkStatus();
  }

  absl::Status ParseReturn() {
    Advance();
    outputs_.emplace();
    const bool bracketed = Skip(kSymbol, "(");
    for (bool more = AtName(); more; more = Skip(kSymbol, ",")) {
      LS_ASSIGN_OR_RETURN(outputs_->emplace_back(), ParseUse());
    }
    return bracketed ? Require(")") : absl::OkStatus();
  }

  absl::Status ParseExpectation() {
    const bool gradient = At(kWord, "grad") && lexer_.PeekChar() == '(';
    if (gradient) {
      Advance();
      Advance();
    }
    const std::string name = token_.text;
    const int line = token_.line;
    LS_ASSIGN_OR_RETURN(const Expr value, ParseUse());
    if (gradient) LS_RETURN_IF_ERROR(Require(")"));
    LS_RETURN_IF_ERROR(Require("="));
    LS_ASSIGN_OR_RETURN(Tensor data, ParseData(value.type()));
    if (gradient) gradients_.emplace_back(line, name);
    program_.expectations.push_back({name, gradient, std::move(data)});
    return absl::OkStatus();
  }

  Builder builder_;
  absl::flat_hash_map<std::string, Expr> values_;
  std::vector<std::tuple<int, int, int>> edges_;  // Line, node, and the node that it follows.
  std::vector<std::pair<int, std::string>>
      gradients_;  // Those that are expected, with their lines.
  std::optional<Exprs> outputs_;
  Program program_;
};

}  // namespace

absl::StatusOr<Program> ParseProgram(absl::string_view text, const ParseOptions& options) {
  const absl::StatusOr<std::string> utf8 = ToUtf8(text);
  LS_RETURN_IF_ERROR(Annotate(utf8.status(), options.file_name + ":1"));
  return Parser(*utf8, options).Parse(/*whole_file=*/true);
}

absl::StatusOr<Graph> ParseGraph(absl::string_view text, const OpRegistry& ops) {
  const ParseOptions options = {.ops = ops};
  LS_ASSIGN_OR_RETURN(Program program, Parser(text, options).Parse(/*whole_file=*/false));
  return std::move(program.graph);
}

}  // namespace lockstep
