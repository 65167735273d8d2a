load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "config",
    srcs = ["config.cc"],
    hdrs = ["config.h"],
    textual_hdrs = ["settings.def"],
    deps = ["//compiler/base"],
)
