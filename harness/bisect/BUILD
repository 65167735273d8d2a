load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "search",
    srcs = ["search.cc"],
    hdrs = ["search.h"],
    deps = ["//tools/deps:absl"],
)

lockstep_test(
    name = "search_test",
    srcs = ["search_test.cc"],
    copts = ["-O1"],
    deps = [":search"],
)

lockstep_library(
    name = "bisect",
    srcs = [
        "bisect_case.cc",
        "bisect_program.cc",
        "bisection.cc",
    ],
    hdrs = [
        "bisect_case.h",
        "bisect_program.h",
        "bisection.h",
    ],
    deps = [
        ":search",
        "//compiler/base",
        "//compiler/gate",
        "//compiler/process",
        "//harness/case",
        "//harness/oracles",
    ],
)
