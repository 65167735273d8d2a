load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "passes",
    srcs = [
        "constant_folding.cc",
        "cse.cc",
        "dce.cc",
        "pattern.cc",
        "pipeline.cc",
        "reinplace.cc",
        "reorder_for_locality.cc",
        "reuse_packed.cc",
        "rules.cc",
        "split.cc",
    ],
    hdrs = [
        "passes.h",
        "pattern.h",
        "pipeline.h",
        "rules.h",
        "split.h",
    ],
    deps = [
        "//compiler/autograd",
        "//compiler/base",
        "//compiler/gate",
        "//compiler/ir",
        "//compiler/reference",
        "//compiler/text",
    ],
)

lockstep_library(
    name = "site_names",
    srcs = ["site_names.cc"],
    hdrs = ["site_names.h"],
    deps = [
        ":passes",
        "//compiler/base",
        "//compiler/gate:terms",
    ],
)

lockstep_test(
    name = "passes_test",
    srcs = ["passes_test.cc"],
    deps = ["//compiler:testing"],
)

lockstep_test(
    name = "site_names_test",
    srcs = ["site_names_test.cc"],
    deps = [
        ":site_names",
        "//compiler:testing",
    ],
)
