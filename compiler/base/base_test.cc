#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

class Files : public testing::Test {
 protected:
  std::string Path(const char* name) const { return folder_.path() + "/" + name; }

  const TemporaryFolder folder_ = TemporaryFolder::Create(testing::TempDir()).value();
};

TEST_F(Files, WritingMakesFoldersReplacesAndLeavesNothingElse) {
  const std::string bytes("a\0\r\n", 4);
  ASSERT_TRUE(WriteFile(Path("x/y/file"), "something longer").ok());
  ASSERT_TRUE(WriteFile(Path("x/y/file"), bytes).ok());
  EXPECT_EQ(ReadFile(Path("x/y/file")).value(), bytes);
  EXPECT_EQ(ListFolder(Path("x/y")), std::vector{Path("x/y/file")});
  EXPECT_TRUE(IsFolder(Path("x")));
  EXPECT_TRUE(SameFile(Path("x/y/file"), Path("x/../x/y/file")));
}

TEST(Printable, KeepsTextAndSpellsOutTheRest) {
  const std::string text = "a\tb\\n é 字 😀\n";
  EXPECT_EQ(Printable(text), text);
  EXPECT_EQ(Printable(std::string("\0\r\x1b[m\x7f", 6)), R"(\x00\x0d\x1b[m\u007f)");
  EXPECT_EQ(Printable("\xc2\x9b\xe2\x80\xa8\xef\xbf\xbf"), R"(\u009b\u2028\uffff)");
  // Too long a form, a surrogate, past the last code point, and cut short.
  EXPECT_EQ(Printable("\xc0\x9b \xed\xa0\x80 \xf4\x90\x80\x80 \xe5\xad"),
            R"(\xc0\x9b \xed\xa0\x80 \xf4\x90\x80\x80 \xe5\xad)");
}

TEST_F(Files, ErrorsNameTheFileAndTheCause) {
  EXPECT_EQ(ReadFile(Path("no")).status(),
            Invalid(Path("no"), ": cannot read: No such file or directory"));
  EXPECT_EQ(ReadFile(Path("")).status(), Invalid(Path(""), ": cannot read: Is a directory"));
  EXPECT_EQ(WriteFile(Path(""), "x"), Invalid(Path(""), ": cannot write: Is a directory"));
  ASSERT_TRUE(WriteFile(Path("five"), "12345").ok());
  EXPECT_EQ(WriteFile(Path("five/x"), "").code(), absl::StatusCode::kInvalidArgument);
  EXPECT_TRUE(ReadFile(Path("five"), 5).ok());
  EXPECT_EQ(ReadFile(Path("five"), 4).status(),
            Invalid(Path("five"), ": the file is larger than the limit of 4 bytes"));
}

TEST_F(Files, ATemporaryFolderGoesWithItsContent) {
  {
    const TemporaryFolder inner = TemporaryFolder::Create(folder_.path()).value();
    ASSERT_TRUE(WriteFile(inner.path() + "/a/b", "").ok());
    EXPECT_EQ(ListFolder(folder_.path()).size(), 1);
  }
  EXPECT_TRUE(ListFolder(folder_.path()).empty());
}

TEST(Paths, SplitIntoParts) {
  EXPECT_EQ(FolderOf("a/b.c"), "a");
  EXPECT_EQ(FolderOf("b.c"), ".");
  EXPECT_EQ(FileNameOf("a/b.c"), "b.c");
  EXPECT_EQ(ExtensionOf("a.b/Model.ONNX"), ".onnx");
  EXPECT_EQ(ExtensionOf("a.b/model"), "");
  EXPECT_EQ(AbsolutePath("/a/./b/../c"), "/a/c");
}

TEST(Hash, IsXxh3) {
  // xxHash's known answers for empty input.
  EXPECT_EQ(StableHash(""), 0x2d06800538d394c2);
  EXPECT_EQ(Fingerprint(""), "99aa06d3014798d86001c324468d497f");
  EXPECT_NE(StableHash("a", 1), StableHash("a", 2));
}

TEST(Names, SplitDropsSpacesAndEmptyPieces) { EXPECT_EQ(Join(Split(" a, ,b c ,"), "|"), "a|b c"); }

TEST(Names, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> known = {"softmax", "reorder_for_locality", "sum"};
  EXPECT_EQ(DidYouMean("SoftMxa", known), "; did you mean 'softmax'?");
  EXPECT_EQ(DidYouMean("reorder", known), "; did you mean 'reorder_for_locality'?");
  EXPECT_EQ(DidYouMean("convolution", known), "");
}

TEST(Names, QuotingKeepsMessagesShortAndPrintable) {
  EXPECT_EQ(Quoted("a\n\x1b"), R"('a\n\x1b')");
  EXPECT_EQ(Quoted(std::string(500, 'x')), "'" + std::string(80, 'x') + "...'");
}

TEST(Status, AnnotatingKeepsTheCode) {
  EXPECT_EQ(Annotate(Unsupported("cause"), "place"), Unsupported("place: cause"));
  EXPECT_TRUE(Annotate(absl::OkStatus(), "place").ok());
}

TEST(StatusDeathTest, ChecksStayOn) { EXPECT_DEATH(LS_CHECK(1 > 2), "check failed: 1 > 2"); }

}  // namespace
}  // namespace lockstep
