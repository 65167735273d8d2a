load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "embed_text", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

embed_text(
    name = "host_shim",
    srcs = ["host_shim.hip"],
    out = "host_shim.inc",
)

lockstep_library(
    name = "toolchain",
    srcs = [
        "arch.cc",
        "build.cc",
        "host_shim.inc",
        "library.cc",
        "locate.cc",
        "nvrtc.cc",
        "nvrtc.h",
        "ptx.cc",
        "ptx.h",
        "rocm.cc",
    ],
    hdrs = [
        "library.h",
        "rocm.h",
        "toolchain.h",
    ],
    textual_hdrs = ["rtc_api.def"],
    deps = [
        "//compiler/base",
        "//compiler/process",
    ],
)

lockstep_test(
    name = "rocm_test",
    srcs = ["rocm_test.cc"],
    deps = [
        ":toolchain",
    ],
)

sh_test(
    name = "choice_test",
    srcs = ["choice_test.sh"],
    data = [
        "cuda_stand_in.cc",
        "//compiler/runtime:gpu_api.def",
        "//tools:lockstep",
        "//tools:testing.sh",
    ],
)
