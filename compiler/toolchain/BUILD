load("//tools:cc.bzl", "embed_text", "lockstep_library")

package(default_visibility = ["//:compiler_users"])

embed_text(
    name = "host_shim",
    srcs = ["host_shim.hip"],
    out = "host_shim.inc",
)

lockstep_library(
    name = "toolchain",
    srcs = [
        "build.cc",
        "host_shim.inc",
        "library.cc",
        "locate.cc",
        "ptx.cc",
        "ptx.h",
    ],
    hdrs = [
        "library.h",
        "toolchain.h",
    ],
    textual_hdrs = ["rtc_api.def"],
    deps = [
        "//compiler/base",
        "//compiler/process",
    ],
)
