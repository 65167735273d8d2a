load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "kernel",
    srcs = ["kernel.cc"],
    hdrs = [
        "kernel.h",
        "tile_product.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir:tensor",
        "//compiler/lowering:plan",
    ],
)
