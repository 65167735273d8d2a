load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "bounds",
    srcs = [
        "allowance.cc",
        "ball.cc",
        "bounds.cc",
        "enclosure.cc",
        "estimate.cc",
        "formulas.cc",
        "formulas.h",
        "gemm.cc",
        "noise.cc",
        "noise.h",
        "opaque.cc",
        "opaque.h",
        "perturb.cc",
        "perturb.h",
        "tipping.cc",
        "tipping.h",
    ],
    hdrs = [
        "allowance.h",
        "ball.h",
        "bounds.h",
        "enclosure.h",
        "estimate.h",
        "gemm.h",
    ],
    deps = [
        "//compiler/autograd",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_test(
    name = "bounds_test",
    srcs = ["bounds_test.cc"],
    deps = [
        ":bounds",
        "//compiler/text",
        "//harness/generator",
    ],
)
