load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

lockstep_library(
    name = "interpret",
    srcs = ["interpret.cc"],
    hdrs = ["interpret.h"],
    visibility = ["//:compiler_users"],
    deps = [
        "//compiler/lowering:plan",
        "//compiler/passes",
        "//compiler/reference",
    ],
)

lockstep_library(
    name = "compiler",
    srcs = ["compiler.cc"],
    hdrs = ["compiler.h"],
    implementation_deps = ["//compiler/passes:site_names"],
    visibility = ["//visibility:public"],
    deps = [
        ":interpret",
        "//compiler/base",
        "//compiler/codegen",
        "//compiler/ir",
        "//compiler/passes",
        "//compiler/reference",
        "//compiler/runtime",
        "//compiler/schedule",
        "//compiler/workers",
    ],
)

lockstep_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        ":compiler",
        "//compiler/text",
    ],
)

lockstep_test(
    name = "compiler_test",
    srcs = ["compiler_test.cc"],
    deps = [":testing"],
)

lockstep_library(
    name = "unit_probe",
    srcs = ["unit_probe.cc"],
    hdrs = ["unit_probe.h"],
    visibility = ["//:compiler_users"],
    deps = [":compiler"],
)

lockstep_test(
    name = "unit_probe_test",
    srcs = ["unit_probe_test.cc"],
    deps = [
        ":testing",
        ":unit_probe",
    ],
)
