load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "process",
    srcs = [
        "child.cc",
        "frame.cc",
        "pool.cc",
    ],
    hdrs = [
        "child.h",
        "frame.h",
        "pool.h",
    ],
    deps = ["//compiler/base"],
)
