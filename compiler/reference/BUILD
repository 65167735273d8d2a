load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "reference",
    srcs = [
        "evaluate.cc",
        "matrix_unit.cc",
        "primitives.cc",
        "scalar.cc",
    ],
    hdrs = [
        "evaluate.h",
        "matrix_unit.h",
        "primitives.h",
        "scalar.h",
    ],
    deps = [
        "//compiler/autograd",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/math:elementary",
        "//compiler/process:cores",
    ],
)

lockstep_library(
    name = "index_checks",
    srcs = ["index_checks.cc"],
    hdrs = ["index_checks.h"],
    deps = [
        ":reference",
        "//compiler/base",
        "//compiler/ir",
    ],
)

lockstep_test(
    name = "reference_test",
    srcs = ["reference_test.cc"],
    data = glob(["testdata/*"]),
    deps = [
        ":reference",
        "//compiler/base",
        "//compiler/text",
    ],
)

lockstep_test(
    name = "index_checks_test",
    srcs = ["index_checks_test.cc"],
    deps = [
        ":index_checks",
        "//compiler/text",
    ],
)

lockstep_test(
    name = "matrix_unit_test",
    srcs = ["matrix_unit_test.cc"],
    deps = [":reference"],
)
