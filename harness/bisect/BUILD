load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "search",
    srcs = ["search.cc"],
    hdrs = ["search.h"],
    deps = ["//tools/deps:absl"],
)

lockstep_test(
    name = "search_test",
    srcs = ["search_test.cc"],
    copts = ["-O1"],
    deps = [":search"],
)
