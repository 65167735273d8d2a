load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "workers",
    srcs = [
        "builder.cc",
        "cache.cc",
        "job.cc",
        "joint.cc",
    ],
    hdrs = [
        "builder.h",
        "cache.h",
        "job.h",
        "joint.h",
    ],
    implementation_deps = ["//compiler/process:cores"],
    linkopts = ["-Wl,--build-id"],
    deps = [
        "//compiler/base",
        "//compiler/codegen",
        "//compiler/codegen:hip_text",
        "//compiler/process",
        "//compiler/toolchain",
    ],
)

lockstep_test(
    name = "workers_test",
    srcs = ["workers_test.cc"],
    deps = ["//compiler:testing"],
)
