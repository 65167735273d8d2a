load("//tools:cc.bzl", "lockstep_binary")

lockstep_binary(
    name = "device",
    srcs = ["device.cc"],
    deps = [
        "//compiler",
        "//compiler/text",
        "//harness/generator",
        "//harness/target",
    ],
)

lockstep_binary(
    name = "reduce",
    srcs = ["reduce.cc"],
    deps = [
        "//harness/generator",
        "//harness/target:lockstep",
        "//harness/triage",
    ],
)
