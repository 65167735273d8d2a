load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "target",
    srcs = [
        "description.cc",
        "target.cc",
    ],
    hdrs = [
        "description.h",
        "target.h",
    ],
    deps = [
        "//compiler/config",
        "//harness/bisect:sites",
        "//harness/case",
        "//harness/generator:choices",
    ],
)

lockstep_library(
    name = "case_settings",
    srcs = ["case_settings.cc"],
    hdrs = ["case_settings.h"],
    deps = [
        ":target",
        "//compiler/base",
    ],
)

lockstep_library(
    name = "lockstep",
    srcs = ["lockstep_target.cc"],
    hdrs = ["lockstep_target.h"],
    deps = [
        ":target",
        "//compiler",
        "//compiler:interpret",
        "//compiler/base",
        "//compiler/codegen:hip_text",
        "//compiler/lowering:plan",
        "//compiler/passes",
        "//compiler/passes:site_names",
        "//compiler/text",
        "//harness/lockstep:anatomy",
        "//harness/lockstep:description",
        "//harness/lockstep:listing",
        "//harness/lockstep:promises",
        "//harness/lockstep:steering",
    ],
)
