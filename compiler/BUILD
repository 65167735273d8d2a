load("//tools:cc.bzl", "lockstep_library")

lockstep_library(
    name = "compiler",
    srcs = ["compiler.cc"],
    hdrs = ["compiler.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/passes",
        "//compiler/reference",
        "//compiler/runtime",
        "//compiler/schedule",
        "//compiler/workers",
    ],
)
