load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "intrinsics",
    hdrs = ["intrinsics.h"],
)

# In dependency order, for copying into generated kernels.
filegroup(
    name = "elementary_text",
    srcs = [
        # do not sort
        "wide.h",
        "exponential.h",
        "trigonometric.h",
    ],
)

lockstep_library(
    name = "elementary",
    hdrs = [
        "elementary.h",
        ":elementary_text",
    ],
    deps = [":intrinsics"],
)

lockstep_test(
    name = "elementary_test",
    srcs = ["elementary_test.cc"],
    copts = ["-O1"],
    deps = [
        ":elementary",
        "//tools/deps:mpfr",
    ],
)
