load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

lockstep_library(
    name = "expect",
    srcs = ["expect.cc"],
    hdrs = ["expect.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//compiler/base",
        "//harness/target",
        "//harness/target:lockstep",
        "//harness/triage",
        "//tools/deps:gtest",
    ],
)

lockstep_test(
    name = "expect_test",
    srcs = ["expect_test.cc"],
    deps = [":expect"],
)
