load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "intrinsics",
    hdrs = ["intrinsics.h"],
)
