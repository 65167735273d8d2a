#include "harness/case/case.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/base/reads.h"
#include "compiler/text/lexer.h"
#include "compiler/text/npy.h"
#include "compiler/text/printer.h"
#include "harness/case/open_parser.h"

namespace lockstep {
namespace {

constexpr int64_t kMostElementsInText = 1 << 16;

constexpr std::pair<const char*, std::string Conditions::*> kTextFields[] = {
    {"target", &Conditions::target},
    {"backend", &Conditions::backend},
    {"inject", &Conditions::inject},
    {"gate", &Conditions::gate},
    {"oracle", &Conditions::oracle}};

std::string Unquote(absl::string_view text) {
  std::string content;
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"' &&
                      absl::CUnescape(text.substr(1, text.size() - 2), &content);
  return quoted ? content : std::string(text);
}

// A line whose text starts with punctuation could be taken for a node.
std::string QuoteIfNeeded(const std::string& text) {
  const auto special = [](unsigned char c) { return c < ' ' || c > '~' || c == '#' || c == '"'; };
  const bool plain = absl::StripAsciiWhitespace(text) == text && text.find_first_of("(:,=") != 0 &&
                     std::none_of(text.begin(), text.end(), special);
  return plain ? text : StringLiteral(text);
}

std::string QuoteWord(const std::string& text) {
  return text.empty() || text.find(' ') != text.npos ? StringLiteral(text) : QuoteIfNeeded(text);
}

// Splits at the spaces that are not inside double quotes.
std::vector<std::string> Words(absl::string_view text) {
  std::vector<std::string> words;
  while (!(text = absl::StripLeadingAsciiWhitespace(text)).empty()) {
    size_t end = 0;
    for (bool quoted = false; end < text.size() && (quoted || !absl::ascii_isspace(text[end]));
         ++end) {
      if (text[end] == '"') quoted = !quoted;
      if (quoted && text[end] == '\\' && end + 1 < text.size()) ++end;
    }
    words.push_back(Unquote(text.substr(0, end)));
    text.remove_prefix(end);
  }
  return words;
}

absl::Status ReadTolerance(const std::string& text, Conditions& conditions) {
  if (conditions.tolerance) return Invalid("there is already a 'tolerance' line");
  // Spaces may stand around each '=', and a comma between the two.
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t=,"), absl::SkipEmpty());
  const auto is_key = [](const std::string& word) { return word == "rtol" || word == "atol"; };
  const bool one = words.size() == 2, both = words.size() == 4 && is_key(words[2]);
  if (!(one || (both && words[0] != words[2])) || !is_key(words[0]))
    return Invalid("expected 'tolerance rtol=NUMBER atol=NUMBER', or one of the two");
  Tolerance tolerance;
  for (size_t i = 0; i < words.size(); i += 2) {
    double& value = words[i] == "rtol" ? tolerance.relative : tolerance.absolute;
    LS_ASSIGN_OR_RETURN(value, ParseToleranceValue(words[i], words[i + 1]));
  }
  conditions.tolerance = tolerance;
  return absl::OkStatus();
}

absl::Status ReadPreload(const std::string& text, Conditions& conditions) {
  const std::vector<std::string> words = Words(text);
  if (words.size() != 2) return Invalid("expected 'preload PATH FINGERPRINT'");
  conditions.preloads.push_back({words[0], words[1]});
  return absl::OkStatus();
}

absl::Status ReadBatch(const std::string& text, Conditions& conditions) {
  const std::vector<std::string> words = Words(text);
  if (words.size() != 2 || (words[0] != "before" && words[0] != "after"))
    return Invalid("expected 'batch before' or 'batch after', and a case in double quotes");
  (words[0] == "before" ? conditions.batch.before : conditions.batch.after).push_back(words[1]);
  return absl::OkStatus();
}

absl::Status ReadRate(const std::string& text, Conditions& conditions) {
  if (conditions.rate) return Invalid("there is already a 'rate' line");
  const std::vector<std::string> parts = Split(text, '/');
  Rate rate;
  if (parts.size() != 2 || !absl::SimpleAtoi(parts[0], &rate.failures) ||
      !absl::SimpleAtoi(parts[1], &rate.runs) || rate.failures < 0 || rate.failures >= rate.runs)
    return Invalid("expected 'rate FAILURES/RUNS', with fewer failures than runs");
  conditions.rate = rate;
  return absl::OkStatus();
}

absl::Status ReadSignature(const std::string& text, Conditions& conditions) {
  if (conditions.failure) return Invalid("there is already a 'signature' line");
  conditions.failure = Failure::Parse(Unquote(text));
  return absl::OkStatus();
}

constexpr std::pair<const char*, absl::Status (*)(const std::string&, Conditions&)> kReaders[] = {
    {"signature", ReadSignature},
    {"tolerance", ReadTolerance},
    {"preload", ReadPreload},
    {"batch", ReadBatch},
    {"rate", ReadRate}};

absl::Status ApplyDirective(const Directive& directive, Conditions& conditions) {
  const std::string text = Unquote(directive.text);
  if (directive.key == "set") return AddSetting(text, conditions.settings);
  if (directive.key == "vary") return AddSetting(text, conditions.vary);
  if (directive.key == "culprit") {
    std::vector<std::string> words = Words(directive.text);
    if (words.size() < 2 || words.size() > 3)
      return Invalid("expected 'culprit SUBSYSTEM PASS [SITE]'");
    words.resize(3);
    conditions.culprits.push_back({words[0], words[1], words[2]});
    return absl::OkStatus();
  }
  std::vector<std::string> known = {"set", "vary", "culprit", "input", "const", "return", "expect"};
  for (const auto& [key, read] : kReaders) {
    known.emplace_back(key);
    if (directive.key == key) return read(directive.text, conditions);
  }
  for (const auto& [key, field] : kTextFields) {
    known.emplace_back(key);
    if (directive.key != key) continue;
    if (!(conditions.*field).empty()) return Invalid("there is already a '", key, "' line");
    conditions.*field = text;
    return absl::OkStatus();
  }
  return Invalid("unknown statement ", Quoted(directive.key), DidYouMean(directive.key, known));
}

std::string Print(const Case& c, const DataPrinter& print_data) {
  std::string text = absl::StrCat("lockstep ", kCaseFormatVersion, "\n");
  const auto line = [&](const char* key, const std::string& value) {
    absl::StrAppend(&text, key, " ", value, "\n");
  };
  for (const auto& [key, field] : kTextFields) {
    if (!(c.conditions.*field).empty()) line(key, QuoteIfNeeded(c.conditions.*field));
  }
  if (c.conditions.failure) line("signature", QuoteIfNeeded(c.conditions.failure.signature()));
  for (const auto& [name, value] : c.conditions.settings)
    line("set", name + "=" + QuoteIfNeeded(value));
  for (const auto& [name, value] : c.conditions.vary)
    line("vary", name + "=" + QuoteIfNeeded(value));
  if (c.conditions.tolerance) line("tolerance", ToString(*c.conditions.tolerance));
  for (const Preload& preload : c.conditions.preloads)
    line("preload", QuoteWord(preload.path) + " " + QuoteWord(preload.fingerprint));
  if (const auto& rate = c.conditions.rate)
    line("rate", absl::StrCat(rate->failures, "/", rate->runs));
  for (const std::string& other : c.conditions.batch.before)
    line("batch before", StringLiteral(other));
  for (const std::string& other : c.conditions.batch.after)
    line("batch after", StringLiteral(other));
  for (const Culprit& culprit : c.conditions.culprits) {
    line("culprit", absl::StrCat(QuoteWord(culprit.subsystem), " ", QuoteWord(culprit.pass),
                                 culprit.site.empty() ? "" : " " + QuoteWord(culprit.site)));
  }
  if (c.open)
    return text + "\n" + PrintOpenGraph(*c.open, [&](const OpenArgument& argument) {
             return argument.data.has_value() ? print_data("", argument.data) : "";
           });
  absl::StrAppend(&text, "\n", PrintGraph(c.graph, print_data), c.expectations.empty() ? "" : "\n");
  for (const Expectation& expected : c.expectations) {
    const std::string name = PrintName(expected.name);
    absl::StrAppend(&text, "expect ", expected.gradient ? "grad(" + name + ")" : name, " = ",
                    print_data(expected.name, expected.value), "\n");
  }
  return text;
}

}  // namespace

absl::Status AddSetting(absl::string_view assignment, Settings& settings) {
  const size_t equals = assignment.find('=');
  const std::string name(absl::StripAsciiWhitespace(assignment.substr(0, equals)));
  const auto fits_a_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
  };
  if (equals == assignment.npos || name.empty() || !std::ranges::all_of(name, fits_a_name))
    return Invalid("expected NAME=VALUE, found ", Quoted(assignment));
  settings[name] = Unquote(absl::StripAsciiWhitespace(assignment.substr(equals + 1)));
  return absl::OkStatus();
}

Settings SettingsOf(const Conditions& conditions) {
  Settings settings = conditions.settings;
  if (!conditions.backend.empty()) settings["backend"] = conditions.backend;
  if (!conditions.gate.empty()) settings["gate"] = conditions.gate;
  if (!conditions.inject.empty()) settings["inject"] = conditions.inject;
  return settings;
}

void ApplySettings(const Settings& settings, Conditions& conditions) {
  for (const auto& [name, value] : settings) {
    conditions.settings.erase(name);
    if (name == "inject") {
      conditions.inject = value == "none" ? "" : value;
    } else {
      (name == "backend" ? conditions.backend
       : name == "gate"  ? conditions.gate
                         : conditions.settings[name]) = value;
    }
  }
}

Settings With(Settings settings, const Settings& changes) {
  for (const auto& [name, value] : changes) settings[name] = value;
  return settings;
}

absl::StatusOr<double> ParseToleranceValue(absl::string_view name, absl::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value) || !std::isfinite(value) || value < 0)
    return Invalid(name, " takes a finite number that is not negative, as in 1e-3, not ",
                   Quoted(text));
  return std::abs(value);
}

std::string ToString(const Tolerance& tolerance) {
  const auto exact = [](double x) {
    return FormatValue(DType::kF64, BitsFromDouble(DType::kF64, x));
  };
  return absl::StrCat("rtol=", exact(tolerance.relative), " atol=", exact(tolerance.absolute));
}

absl::StatusOr<Case> ParseCase(absl::string_view text, const ParseOptions& options) {
  Case c;
  std::vector<Directive> directives;
  if (absl::StatusOr<Program> program = ParseProgram(text, options); program.ok()) {
    c = {.graph = std::move(program->graph), .expectations = std::move(program->expectations)};
    directives = std::move(program->directives);
  } else {
    if (!HasOpenGraph(text, options.ops)) return program.status();
    LS_ASSIGN_OR_RETURN(OpenProgram open, ParseOpenProgram(text, options));
    c.open = std::move(open.graph);
    directives = std::move(open.directives);
  }
  for (const Directive& directive : directives) {
    LS_RETURN_IF_ERROR(Annotate(ApplyDirective(directive, c.conditions),
                                absl::StrCat(options.file_name, ":", directive.line)));
  }
  return c;
}

absl::StatusOr<Case> ReadCase(const std::string& path, const OpRegistry& ops) {
  LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCaseFileBytes));
  return ParseCase(
      text, {.file_name = path, .folder = FolderOf(path), .ops = ops, .readable = FoldersOf(path)});
}

std::string PrintCase(const Case& c) {
  return Print(c, [](const std::string&, const Tensor& data) { return PrintData(data); });
}

absl::Status WriteCase(const std::string& path, const Case& c) {
  absl::Status status;
  std::optional<Case> loaded;
  if (c.open) LS_RETURN_IF_ERROR(LoadHeldValues(*loaded.emplace(c).open));
  const std::string text = Print(loaded ? *loaded : c, [&](const std::string&, const Tensor& data) {
    if (data.elements() <= kMostElementsInText) return PrintData(data);
    // Named by content, so that rewriting a case never changes a file that the old text refers to.
    const std::string bytes = EncodeNpy(data);
    const std::string folder = FolderOf(path) + "/",
                      stem = absl::StrCat(FileNameOf(path), ".data/", Fingerprint(bytes));
    const auto was_changed = [&](const std::string& file) {
      return FileExists(file) && ReadFile(file, std::ssize(bytes)).value_or("") != bytes;
    };
    std::string file = stem + ".npy";
    for (int n = 2; was_changed(folder + file); ++n) file = absl::StrCat(stem, ".", n, ".npy");
    if (!FileExists(folder + file)) status.Update(WriteFile(folder + file, bytes));
    return absl::StrCat("file(", StringLiteral(file), ")");
  });
  return status.ok() ? WriteFile(path, text) : status;
}

}  // namespace lockstep
