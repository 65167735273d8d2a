load("//tools:cc.bzl", "lockstep_binary", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

exports_files(["gpu_api.def"])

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
        "sim_memory.h",
        "sim_ops.cc",
        "sim_ops.h",
        "sim_unit.cc",
        "sim_unit.h",
    ],
    hdrs = [
        "autotune.h",
        "device.h",
        "executable.h",
    ],
    deps = [
        ":fibers",
        ":gpu_api",
        "//compiler/base",
        "//compiler/lowering:plan",
        "//compiler/math:arithmetic",
        "//compiler/math:elementary",
        "//compiler/math:matrix_unit",
        "//compiler/process",
        "//compiler/toolchain",
        "//compiler/workers",
    ],
)

lockstep_binary(
    name = "libhip_stand_in.so",
    testonly = True,
    srcs = [
        "hip_stand_in.cc",
    ],
    linkopts = ["-Wl,--version-script=$(location hip_stand_in.lds)"],
    linkshared = True,
    deps = [
        "hip_stand_in.lds",
        ":fibers",
        ":gpu_api",
        "//compiler/toolchain",
        "@lockstep_hip_headers//:headers",
    ],
)

lockstep_library(
    name = "gpu_api",
    textual_hdrs = ["gpu_api.def"],
)

lockstep_test(
    name = "sim_test",
    srcs = ["sim_test.cc"],
    deps = [":runtime"],
)

lockstep_test(
    name = "gpu_test",
    srcs = ["gpu_test.cc"],
    data = [":libhip_stand_in.so"],
    deps = [
        "//compiler:testing",
    ],
)
