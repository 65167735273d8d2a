load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

lockstep_library(
    name = "base",
    srcs = [
        "files.cc",
        "hash.cc",
        "names.cc",
        "printable.cc",
        "reads.cc",
        "shell.cc",
        "status.cc",
    ],
    hdrs = [
        "files.h",
        "hash.h",
        "names.h",
        "printable.h",
        "reads.h",
        "shell.h",
        "status.h",
        "wire.h",
    ],
    deps = [
        "//tools/deps:absl",
        "//tools/deps:xxhash",
    ],
)

lockstep_test(
    name = "base_test",
    srcs = [
        "base_test.cc",
        "wire_test.cc",
    ],
    deps = [":base"],
)
