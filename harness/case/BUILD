load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "case",
    srcs = [
        "case.cc",
        "failure.cc",
        "open_graph.cc",
        "open_parser.cc",
        "open_parser.h",
    ],
    hdrs = [
        "case.h",
        "failure.h",
        "open_graph.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/text",
    ],
)

lockstep_test(
    name = "case_test",
    srcs = [
        "case_test.cc",
        "open_graph_test.cc",
    ],
    deps = [
        ":case",
        "//compiler/base",
        "//compiler/ir",
    ],
)
