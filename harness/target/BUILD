load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "target",
    srcs = [
        "outside.cc",
        "target.cc",
    ],
    hdrs = [
        "outside.h",
        "target.h",
    ],
    deps = ["//harness/case"],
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
        "//compiler/lowering:plan",
        "//compiler/passes",
        "//compiler/reference",
    ],
)
