load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "choices",
    srcs = ["choices.cc"],
    hdrs = ["choices.h"],
    deps = ["//compiler/base"],
)

lockstep_library(
    name = "generator",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "choices.*",
            "generator.h",
        ],
    ),
    hdrs = ["generator.h"],
    deps = [
        ":choices",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_test(
    name = "generator_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":generator",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
        "//compiler/text",
    ],
)
