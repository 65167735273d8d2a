load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "case",
    srcs = ["case.cc"],
    hdrs = ["case.h"],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/text",
    ],
)
