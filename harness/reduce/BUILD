load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "reduce",
    srcs = [
        "excise.cc",
        "excise.h",
        "measure.cc",
        "measure.h",
        "passes.cc",
        "passes.h",
        "recording.cc",
        "recording.h",
        "reduce.cc",
        "refit.cc",
        "refit.h",
        "regression.cc",
        "subject.cc",
        "subject.h",
        "windows.cc",
    ] + glob(["passes/*"]),
    hdrs = [
        "reduce.h",
        "regression.h",
        "windows.h",
    ],
    deps = [
        "//compiler/autograd",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
        "//compiler/text",
        "//harness/case",
        "//tools/deps:absl",
    ],
)

lockstep_test(
    name = "reduce_test",
    srcs = [
        "generated_test.cc",
        "open_test.cc",
        "reduce_test.cc",
        "regression_test.cc",
    ],
    deps = [
        ":reduce",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
        "//compiler/text",
        "//harness/generator",
        "//tools/deps:absl",
    ],
)
