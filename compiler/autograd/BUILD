load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "autograd",
    srcs = [
        "autograd.cc",
        "functionalize.cc",
    ],
    hdrs = [
        "autograd.h",
        "functionalize.h",
    ],
    deps = [
        "//compiler/faults",
        "//compiler/ir",
    ],
)

lockstep_test(
    name = "autograd_test",
    srcs = ["autograd_test.cc"],
    deps = [
        ":autograd",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
        "//compiler/text",
    ],
)
