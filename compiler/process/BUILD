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
    implementation_deps = [":cgroup"],
    deps = ["//compiler/base"],
)

lockstep_library(
    name = "cgroup",
    srcs = ["cgroup.cc"],
    hdrs = ["cgroup.h"],
    deps = [
        "//compiler/base",
    ],
)

lockstep_library(
    name = "cores",
    srcs = ["cores.cc"],
    hdrs = ["cores.h"],
    deps = [
        ":cgroup",
        "//compiler/base",
    ],
)

lockstep_test(
    name = "process_test",
    srcs = ["process_test.cc"],
    deps = [":process"],
)

lockstep_test(
    name = "cores_test",
    srcs = ["cores_test.cc"],
    deps = [
        ":cores",
    ],
)
