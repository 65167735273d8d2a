load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "schedule",
    srcs = [
        "bands.cc",
        "bands.h",
        "fuse.cc",
        "memory.cc",
        "order.cc",
        "order.h",
        "partition.cc",
        "peak_memory.cc",
        "schedule.cc",
    ],
    hdrs = ["schedule.h"],
    deps = [
        "//compiler/base",
        "//compiler/gate",
        "//compiler/lowering",
        "//compiler/lowering:plan",
    ],
)
