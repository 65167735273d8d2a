load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "triage",
    srcs = ["triage.cc"],
    hdrs = ["triage.h"],
    deps = [
        "//compiler/gate",
        "//harness/bisect",
        "//harness/oracles",
        "//harness/reduce",
    ],
)
