load(":cc.bzl", "lockstep_binary")

lockstep_binary(
    name = "lockstep",
    visibility = ["//visibility:public"],
    deps = ["//tools/cli"],
)

exports_files(["testing.sh"])
