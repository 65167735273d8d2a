load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "bounds",
    srcs = [
        "ball.cc",
        "bounds.cc",
        "enclosure.cc",
    ],
    hdrs = [
        "ball.h",
        "bounds.h",
        "enclosure.h",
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
