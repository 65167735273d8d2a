load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "faults",
    srcs = ["fault.cc"],
    hdrs = ["fault.h"],
    textual_hdrs = ["catalogue.def"],
    deps = ["//compiler/base"],
)
