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
    name = "sites",
    srcs = [
        "applications.cc",
        "bisect_program.cc",
        "bisect_sites.cc",
        "bisection.cc",
    ],
    hdrs = [
        "anatomy.h",
        "applications.h",
        "bisect_program.h",
        "bisect_sites.h",
        "bisection.h",
    ],
    deps = [
        ":search",
        "//compiler/base",
        "//compiler/gate",
        "//compiler/process",
        "//harness/case",
    ],
)

lockstep_library(
    name = "bisect",
    srcs = ["bisect_case.cc"],
    hdrs = ["bisect_case.h"],
    deps = [
        ":sites",
        "//harness/oracles",
    ],
)
