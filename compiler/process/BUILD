load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "process",
    srcs = [
        "child.cc",
        "frame.cc",
        "memory.cc",
        "pool.cc",
    ],
    hdrs = [
        "child.h",
        "frame.h",
        "memory.h",
        "pool.h",
    ],
    deps = ["//compiler/base"],
)

lockstep_test(
    name = "process_test",
    srcs = ["process_test.cc"],
    deps = [":process"],
)
