load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "intrinsics",
    hdrs = ["intrinsics.h"],
)

lockstep_library(
    name = "arithmetic",
    hdrs = ["arithmetic.h"],
    deps = [":intrinsics"],
)

lockstep_library(
    name = "matrix_unit",
    hdrs = ["matrix_unit.h"],
    deps = [":arithmetic"],
)

lockstep_library(
    name = "elementary",
    hdrs = [
        "elementary.h",
        "exponential.h",
        "trigonometric.h",
        "wide.h",
    ],
    deps = [":intrinsics"],
)

# In dependency order, for copying into generated kernels.
filegroup(
    name = "kernel_text",
    srcs = [
        # do not sort
        "intrinsics.h",
        "arithmetic.h",
        "matrix_unit.h",
        "wide.h",
        "exponential.h",
        "trigonometric.h",
    ],
)

lockstep_test(
    name = "elementary_test",
    srcs = ["elementary_test.cc"],
    copts = ["-O1"],
    deps = [
        ":elementary",
        "//compiler/ir:tensor",
        "//tools/deps:mpfr",
    ],
)
