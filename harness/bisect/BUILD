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
        "attribute.cc",
        "attribute.h",
        "bisect_case.cc",
        "bisect_program.cc",
        "bisection.cc",
        "struck_sites.cc",
    ],
    hdrs = [
        "bisect_case.h",
        "bisect_program.h",
        "bisection.h",
        "struck_sites.h",
    ],
    deps = [
        ":search",
        "//compiler/base",
        "//compiler/faults",
        "//compiler/gate",
        "//compiler/process",
        "//harness/case",
        "//harness/oracles",
    ],
)

lockstep_test(
    name = "blame_test",
    srcs = ["blame_test.cc"],
    deps = [
        ":bisect",
        "//harness/target:lockstep",
    ],
)
