load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "anatomy",
    srcs = [
        "anatomy.cc",
        "attribute.cc",
    ],
    hdrs = ["anatomy.h"],
    deps = [
        "//compiler/config",
        "//compiler/gate",
        "//harness/bisect:sites",
    ],
)

lockstep_library(
    name = "description",
    srcs = ["description.cc"],
    hdrs = ["description.h"],
    deps = [
        "//compiler/passes",
        "//harness/target",
    ],
)

lockstep_library(
    name = "listing",
    srcs = ["listing.cc"],
    hdrs = ["listing.h"],
    deps = ["//compiler/lowering:plan"],
)

lockstep_library(
    name = "manual_bisection",
    srcs = ["manual_bisection.cc"],
    hdrs = ["manual_bisection.h"],
    deps = [":anatomy"],
)

lockstep_library(
    name = "promises",
    srcs = ["promises.cc"],
    hdrs = ["promises.h"],
    deps = [
        "//compiler",
        "//compiler/lowering",
    ],
)

lockstep_library(
    name = "steering",
    srcs = [
        "custom_passes.cc",
        "gate_checks.cc",
    ],
    hdrs = ["steering.h"],
    deps = [
        ":anatomy",
        "//compiler",
        "//compiler/passes:site_names",
        "//compiler/text",
    ],
)

lockstep_library(
    name = "struck_sites",
    srcs = ["struck_sites.cc"],
    hdrs = ["struck_sites.h"],
    deps = [
        "//compiler/faults",
        "//harness/oracles",
    ],
)

lockstep_test(
    name = "listing_test",
    srcs = ["listing_test.cc"],
    deps = [
        ":listing",
        "//compiler",
        "//harness/case",
    ],
)

lockstep_test(
    name = "promises_test",
    srcs = ["promises_test.cc"],
    deps = [
        ":promises",
        "//harness/case",
    ],
)

lockstep_test(
    name = "blame_test",
    srcs = ["blame_test.cc"],
    deps = [
        ":struck_sites",
        "//harness/bisect",
        "//harness/target:lockstep",
    ],
)
