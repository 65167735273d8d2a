load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "plan",
    srcs = [
        "indices.cc",
        "plan.cc",
        "print_plan.cc",
        "terms.cc",
    ],
    hdrs = [
        "plan.h",
        "print_plan.h",
        "terms.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/faults",
        "//compiler/ir",
    ],
)

lockstep_library(
    name = "lowering",
    srcs = [
        "axis_split.h",
        "elements.cc",
        "elements.h",
        "inlining.cc",
        "lower.cc",
        "merge_sort.cc",
        "merge_sort.h",
        "node_lowerings.h",
        "products.cc",
        "scatter.cc",
        "sorting.cc",
        "step_builder.cc",
        "step_builder.h",
    ],
    hdrs = [
        "inlining.h",
        "lower.h",
    ],
    deps = [
        ":plan",
        "//compiler/gate",
        "//compiler/ir",
    ],
)

lockstep_test(
    name = "lowering_test",
    srcs = ["lowering_test.cc"],
    deps = ["//compiler:testing"],
)
