load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "gate",
    srcs = [
        "context.cc",
        "gate.cc",
        "passes.cc",
        "pattern.cc",
    ],
    hdrs = [
        "context.h",
        "gate.h",
        "passes.h",
        "pattern.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/config",
        "//compiler/faults",
        "//compiler/ir",
        "//compiler/process",
    ],
)

lockstep_test(
    name = "gate_test",
    srcs = ["gate_test.cc"],
    deps = [":gate"],
)
