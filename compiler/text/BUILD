load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "text",
    srcs = [
        "lexer.cc",
        "npy.cc",
        "parser.cc",
        "printer.cc",
        "reader.cc",
    ],
    hdrs = [
        "lexer.h",
        "npy.h",
        "parser.h",
        "printer.h",
        "reader.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
    ],
)

lockstep_test(
    name = "text_test",
    srcs = glob(["*_test.cc"]),
    data = glob(["testdata/*"]),
    deps = [
        ":text",
        "//compiler/base",
        "//compiler/ir",
    ],
)

filegroup(
    name = "npy_samples",
    srcs = glob(["testdata/*.npy"]),
)
