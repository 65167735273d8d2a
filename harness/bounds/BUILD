load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "bounds",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ) + [
        "formulas.h",
        "noise.h",
        "opaque.h",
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
