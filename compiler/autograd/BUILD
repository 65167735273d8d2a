load("//tools:cc.bzl", "lockstep_library")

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
