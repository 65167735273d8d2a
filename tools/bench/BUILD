load("//tools:cc.bzl", "lockstep_binary", "lockstep_library", "lockstep_test")

lockstep_library(
    name = "workloads",
    srcs = [
        "model_workloads.cc",
        "workloads.cc",
    ],
    hdrs = ["workloads.h"],
    deps = ["//tools/deps:absl"],
)

lockstep_binary(
    name = "device",
    srcs = [
        "device.cc",
        "timing.cc",
        "timing.h",
    ],
    malloc = "//tools/deps:jemalloc",
    deps = [
        ":workloads",
        "//compiler",
        "//compiler/process:cores",
        "//compiler/text",
        "//harness/generator",
        "//harness/target",
    ],
)

lockstep_binary(
    name = "reduce",
    srcs = ["reduce.cc"],
    malloc = "//tools/deps:jemalloc",
    deps = [
        "//harness/generator",
        "//harness/target:lockstep",
        "//harness/triage",
    ],
)

lockstep_binary(
    name = "scaling",
    srcs = ["scaling.cc"],
    malloc = "//tools/deps:jemalloc",
    deps = [
        "//compiler",
        "//harness/generator",
    ],
)

lockstep_test(
    name = "workloads_test",
    srcs = ["workloads_test.cc"],
    deps = [
        ":workloads",
        "//compiler",
        "//compiler/text",
    ],
)

lockstep_binary(
    name = "judge",
    srcs = ["judge.cc"],
    deps = [
        "//harness/adapters",
        "//harness/generator",
        "//harness/oracles",
    ],
)

exports_files(["planted.py"])
