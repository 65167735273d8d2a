load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "gate",
    srcs = [
        "context.cc",
        "gate.cc",
        "ir_log.cc",
        "passes.cc",
        "pattern.cc",
        "stops.cc",
    ],
    hdrs = [
        "context.h",
        "gate.h",
        "ir_log.h",
        "passes.h",
        "pattern.h",
        "stops.h",
    ],
    implementation_deps = [":terms"],
    deps = [
        "//compiler/base",
        "//compiler/config",
        "//compiler/faults",
        "//compiler/ir",
        "//compiler/process",
    ],
)

lockstep_library(
    name = "terms",
    srcs = ["terms.cc"],
    hdrs = ["terms.h"],
    deps = [
        "//compiler/base",
    ],
)

lockstep_test(
    name = "gate_test",
    srcs = ["gate_test.cc"],
    deps = [":gate"],
)
