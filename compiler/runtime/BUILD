load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "fibers",
    srcs = ["fibers.cc"],
    hdrs = ["fibers.h"],
    deps = [
        "//compiler/base",
        "//tools/deps:boost_context",
    ],
)

lockstep_library(
    name = "runtime",
    srcs = [
        "autotune.cc",
        "cpu_device.cc",
        "cpu_device.h",
        "executable.cc",
        "gpu.cc",
        "host.cc",
        "launch_arguments.h",
        "sim.cc",
        "sim_ops.cc",
        "sim_ops.h",
    ],
    hdrs = [
        "autotune.h",
        "device.h",
        "executable.h",
    ],
    textual_hdrs = ["gpu_api.def"],
    deps = [
        ":fibers",
        "//compiler/base",
        "//compiler/lowering:plan",
        "//compiler/math:arithmetic",
        "//compiler/math:elementary",
        "//compiler/process",
        "//compiler/toolchain",
        "//compiler/workers",
    ],
)
