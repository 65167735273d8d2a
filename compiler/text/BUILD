load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "text",
    srcs = [
        "lexer.cc",
        "npy.cc",
        "parser.cc",
        "printer.cc",
    ],
    hdrs = [
        "lexer.h",
        "npy.h",
        "parser.h",
        "printer.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
    ],
)
