load("//tools:cc.bzl", "embed_text", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "codegen",
    srcs = [
        "attention.cc",
        "band_walk.cc",
        "band_walk.h",
        "emitter.cc",
        "emitter.h",
        "generate.cc",
        "instructions.cc",
        "layouts.h",
        "reduction_layout.cc",
        "row_layouts.cc",
        "shared_tiles.cc",
        "shared_tiles.h",
        "spec.cc",
        "tiled_matmul.cc",
        "transpose.cc",
        "transpose.h",
        "unit_block.cc",
        "unit_block.h",
        "unit_matmul.cc",
    ],
    hdrs = [
        "generate.h",
        "spec.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/gate",
        "//compiler/kernel",
        "//compiler/lowering",
        "//compiler/lowering:plan",
    ],
)

embed_text(
    name = "platform_text",
    srcs = ["platform.hip"],
    out = "platform_text.inc",
)

embed_text(
    name = "nvidia_text",
    srcs = ["nvidia.hip"],
    out = "nvidia_text.inc",
)

embed_text(
    name = "matrix_unit_text",
    srcs = ["matrix_unit.hip"],
    out = "matrix_unit_text.inc",
)

embed_text(
    name = "math_text",
    srcs = ["//compiler/math:kernel_text"],
    out = "math_text.inc",
)

lockstep_library(
    name = "hip_text",
    srcs = [
        "hip_text.cc",
        "math_text.inc",
        "matrix_unit_text.inc",
        "nvidia_text.inc",
        "platform_text.inc",
        "prelude.cc",
        "prelude.h",
        "wgmma.cc",
    ],
    hdrs = [
        "hip_text.h",
        "wgmma.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/kernel",
    ],
)

lockstep_test(
    name = "layouts_test",
    srcs = ["layouts_test.cc"],
    deps = ["//compiler:testing"],
)

lockstep_library(
    name = "unit_cases",
    testonly = True,
    hdrs = ["unit_cases.h"],
    deps = ["//compiler/base"],
)

lockstep_test(
    name = "matrix_unit_test",
    srcs = ["matrix_unit_test.cc"],
    deps = [
        ":unit_cases",
        "//compiler:testing",
    ],
)
