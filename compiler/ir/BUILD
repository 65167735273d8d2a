load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "tensor",
    srcs = [
        "tensor.cc",
        "type.cc",
    ],
    hdrs = [
        "matrix_unit.h",
        "scalar_op.h",
        "tensor.h",
        "type.h",
    ],
    deps = ["//compiler/base"],
)

lockstep_library(
    name = "ir",
    srcs = [
        "attrs.cc",
        "builder.cc",
        "definition.cc",
        "effects.cc",
        "expr.cc",
        "graph.cc",
        "op.cc",
        "rewriter.cc",
        "verifier.cc",
    ] + glob(["ops/*"]),
    hdrs = [
        "attrs.h",
        "builder.h",
        "definition.h",
        "effects.h",
        "expr.h",
        "graph.h",
        "op.h",
        "rewriter.h",
        "verifier.h",
    ],
    deps = [
        ":tensor",
        "//compiler/base",
    ],
)

lockstep_test(
    name = "ir_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":ir",
        "//compiler/text",
    ],
)
