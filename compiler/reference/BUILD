load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "reference",
    srcs = [
        "evaluate.cc",
        "primitives.cc",
        "primitives.h",
        "scalar.cc",
    ],
    hdrs = [
        "evaluate.h",
        "scalar.h",
    ],
    deps = [
        "//compiler/autograd",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/math:elementary",
    ],
)
