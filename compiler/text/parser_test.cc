#include "compiler/text/parser.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/reads.h"
#include "compiler/text/printer.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

constexpr char kGraph[] = R"(input x: f32[2,2] grad strides=[1,3] = [1.5, -0, nan, -inf]
input "a \"name\"/\303": u64[] = 18446744073709551615
input return: bool[2]
const after: bf16[3] = 0.1
const none: i8[0] = []
v: f32[2,1], at: i64[2,1] = topk(x, k=1, axis=1, largest=false)
y: f32[2,2] = leaky_relu(x, alpha=-0)
w: f32[2,2] = add_(x, v) after v, y
d: bf16[3] = demo::scale.triple(after)
f: i8[1], g: f64[] = foreign(none, return, op="com.x::Odd", payload="\000\n#")
return w, "a \"name\"/\303", g, g
)";

std::string Case() { return absl::StrCat("lockstep 1\n", kGraph); }

// The graph as it prints, or the error.
std::string Reprinted(absl::string_view text,
                      const ParseOptions& options = {.file_name = "a.case"}) {
  const absl::StatusOr<Program> program = ParseProgram(text, options);
  return program.ok() ? PrintGraph(program->graph) : std::string(program.status().message());
}

std::string WithLines(absl::string_view lines) {
  return Reprinted(absl::StrCat("lockstep 1\n", lines, "\nreturn"));
}

std::string Utf16(absl::string_view ascii, bool big_endian) {
  std::string text = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (char c : ascii) text += big_endian ? std::string{0, c} : std::string{c, 0};
  return text;
}

TEST(Parser, ReadsBackWhatIsPrinted) {
  const std::string printed = Reprinted(Case());
  EXPECT_EQ(printed, kGraph);
  EXPECT_EQ(Reprinted("lockstep 1\n" + printed), printed);
}

TEST(Parser, OddlySavedFilesReadLikeCleanOnes) {
  const std::string clean = Case();
  const auto replaced = [&](const char* from, const char* to) {
    return absl::StrReplaceAll(clean, {{from, to}});
  };
  for (const std::string& text :
       {replaced("\n", "\r\n"), replaced("\n", "\r"), "\xef\xbb\xbf" + clean,
        "\n# first\n" + clean + "# last", replaced("\n", " \t# a (comment\n\n  "),
        replaced(", ", " \t, "), replaced(" = ", "\xc2\xa0="), replaced("[", " [ # more\r\n"),
        clean.substr(0, clean.size() - 1), Utf16(replaced("\n", "\r\n"), false),
        Utf16(clean, true)}) {
    EXPECT_EQ(Reprinted(text), Reprinted(clean)) << text;
  }
}

TEST(Parser, TakesShorthands) {
  EXPECT_EQ(WithLines("input x: i8[2,2] = [[1, +2], [3, 4,],]\ninput s: f32\nadd(x, 7)"),
            "input x: i8[2,2] = [1, 2, 3, 4]\ninput s: f32[]\nconst _2.0: i8[] = 7\n_2.1: i8[2,2] "
            "= add(x, _2.0)\nreturn\n");
}

TEST(Parser, NumbersInOperandsMayBeWordsOrBool) {
  EXPECT_TRUE(absl::StrContains(WithLines("input x: f16[]\nmaximum(x, nan)"), "f16[] = nan"));
  EXPECT_TRUE(absl::StrContains(WithLines("input x: f16[]\nminimum(x, inf)"), "f16[] = inf"));
  EXPECT_TRUE(absl::StrContains(WithLines("input b: bool[]\nxor(b, true)"), "bool[] = true"));
}

TEST(Parser, RoundsAnF32Once) {
  // Just above the tie between 1 and the next f32, by less than an f64 can hold.
  EXPECT_EQ(WithLines("const c: f32[2] = [1.0000000596046447753906251, 1e-999]"),
            "const c: f32[2] = [1.0000001, 0]\nreturn\n");
}

TEST(Parser, RefusesFilesThatAreNotCases) {
  EXPECT_EQ(Reprinted(""), "a.case:1: the file is empty; a case starts with 'lockstep 1'");
  EXPECT_EQ(Reprinted("\x08\x07\x12onnx"),
            "a.case:1: this is not a case: the first line must be 'lockstep 1'");
  EXPECT_EQ(Reprinted("\nlockstep 2\n"),
            "a.case:2: the case has format version 2, and this Lockstep reads version 1");
  EXPECT_EQ(Reprinted("\xff\xfel"),
            "a.case:1: the file starts like UTF-16 but is not; save it as UTF-8");
  EXPECT_EQ(Reprinted("lockstep 1\ninput x: f32[]\n"),
            "a.case:2: the graph has no 'return' line; is the file cut short?");
}

TEST(Parser, ErrorsGiveTheLineAndTheCause) {
  const std::pair<const char*, const char*> kErrors[] = {
      {"input x", "2: expected ':' and a type, found the end of the line"},
      {"input x: float[2]", "2: expected a type such as f32[2,3], found 'float'"},
      {"input x: f32[2.5]", "2: expected an integer, found '2.5'"},
      {"input x: f32[2] gradient", "2: expected 'grad', 'strides' or '=', found 'gradient'"},
      {"const c: f32[2]", "2: expected '=', found the end of the line"},
      {"const c: f32[2] = [1]", "2: f32[2] has 2 elements, but 1 are given"},
      {"const c: f32[2] = [1 2]", "2: expected ',' or ']', found '2'"},
      {"const c: i8[2] = [1,\r\n 128]", "3: '128' is not a value of type i8"},
      {"const c: u8[] = -1", "2: '-1' is not a value of type u8"},
      {"const c: bool[] = 2", "2: '2' is not a value of type bool"},
      {"const c: f16[] = 70000", "2: '70000' is too large for f16; write inf if that is meant"},
      {"const c: f32[] = 1 2", "2: expected the end of the line, found '2'"},
      {"const c: f32[] = file(\"c.npy\")", "2: values in files are not available here"},
      {"y = neg(x)", "2: 'x' is not defined on an earlier line"},
      {"input x: f32[]\nx = neg(x)", "3: 'x' is already defined"},
      {"input x: f32[]\ny: f64[] = neg(x)", "3: 'y' is declared f64[], but neg gives f32[]"},
      {"input x: f32[]\ny, z = neg(x)", "3: neg has 1 results, not 2"},
      {"input x: f32[]\ny = neg(x) after x",
       "3: no write or custom op orders this line after 'x'; remove it from 'after'"},
      {"y = iota(size=1, size=2)", "2: the attribute 'size' is given twice"},
      {"input \"x: f32[]", "2: a string is not closed"},
      {"input \"\\q\": f32[]", "2: a string has a bad escape"},
      {"\n\ninput x; f32[]", "4: unexpected character ';'"},
      {"return\ninput x: f32[]", "3: only 'expect' lines may follow 'return'"},
  };
  for (const auto& [lines, error] : kErrors)
    EXPECT_EQ(WithLines(lines), absl::StrCat("a.case:", error));
}

TEST(Parser, RefusesWhatIsPastALimit) {
  const auto refuses = [](const std::string& lines) {
    return absl::StrContains(WithLines(lines), "past the limit");
  };
  EXPECT_TRUE(refuses("input x: f32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]"));
  EXPECT_TRUE(refuses("input x: f32[4294967296,4294967296]"));
  EXPECT_TRUE(refuses("const c: f32[100000,100000] = 1"));
  EXPECT_TRUE(refuses("const c: f32[] = " + std::string(1'000'000, '[')));
  EXPECT_FALSE(refuses("input x: f32[100000,100000]"));
  EXPECT_TRUE(
      absl::StartsWith(Reprinted("lockstep 1\nconst a: u8[6] = 1\nconst b: u8[6] = 1\nreturn",
                                 {.max_literal_bytes = 11}),
                       "text:3: the values in this file are past the limit of 11 bytes"));
}

TEST(Parser, EveryTruncationIsRefusedWithALine) {
  const std::string text = Case();
  for (size_t length = 0; length < text.rfind("\nreturn"); ++length)
    EXPECT_TRUE(absl::StartsWith(Reprinted(text.substr(0, length)), "a.case:")) << length;
}

TEST(Parser, DamageIsRefusedOrReadsAsAnotherGraph) {
  const std::string clean = Case();
  for (size_t i = 0; i < clean.size(); ++i) {
    for (char c : std::string("\0\n \"(],=-9a\xff", 12)) {
      std::string text = clean;
      text[i] = c;
      const std::string printed = Reprinted(text);
      if (absl::StartsWith(printed, "a.case:")) continue;
      ASSERT_EQ(Reprinted("lockstep 1\n" + printed), printed) << text;
    }
  }
}

TEST(Parser, ReadsValuesFromFilesBesideTheCase) {
  // Under Bazel the file is a link, which leads out of its folder.
  const ParseOptions options = {.folder = "compiler/text/testdata",
                                .readable = FoldersOf("compiler/text/testdata/vector.npy")};
  EXPECT_EQ(Reprinted("lockstep 1\ninput x: f32[3] = file(\"vector.npy\")\nreturn", options),
            "input x: f32[3] = [0, 1, 2]\nreturn\n");
  EXPECT_EQ(Reprinted("lockstep 1\ninput x: f32[4] = file(\"vector.npy\")\nreturn", options),
            "text:2: compiler/text/testdata/vector.npy holds f32[3], not f32[4]");
}

TEST(Printer, LeavesOutLongValuesForPeople) {
  const Graph graph =
      ParseGraph("input x: f32[] = 1\nconst a: f32[16] = 2\nconst b: f32[17] = 3\nreturn x")
          .value();
  EXPECT_EQ(PrintGraphBriefly(graph),
            "input x: f32[]\nconst a: f32[16] = 2\nconst b: f32[17]\nreturn x\n");
}

TEST(Printer, DrawsOperandsAndEffects) {
  const std::string dot = PrintDot(ParseGraph(kGraph).value());
  EXPECT_TRUE(absl::StrContains(dot, "n0 -> n7;")) << dot;
  EXPECT_TRUE(absl::StrContains(dot, "n6 -> n7 [style=dashed];")) << dot;
  EXPECT_TRUE(absl::StrContains(dot, R"(label="\"a \\\"name\\\"/\\303\": u64[])")) << dot;
}

}  // namespace
}  // namespace lockstep
