load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "case",
    srcs = [
        "case.cc",
        "failure.cc",
    ],
    hdrs = [
        "case.h",
        "failure.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/text",
    ],
)

lockstep_test(
    name = "case_test",
    srcs = ["case_test.cc"],
    deps = [
        ":case",
        "//compiler/base",
        "//compiler/ir",
    ],
)
