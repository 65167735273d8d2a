load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@lockstep_compiler//:prefix.bzl", COMPILER = "PREFIX")
load("@lockstep_libraries//:prefix.bzl", LIBRARIES = "PREFIX")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc/toolchains:cc_toolchain.bzl", "cc_toolchain")
load("//tools:cc.bzl", "COPTS", "TEST_COPTS")
load(":precompiled_headers.bzl", "precompiled_headers")

# The C++ toolchain, and the libraries, whose headers are on its include path.

package(default_visibility = ["//visibility:public"])

toolchain(
    name = "toolchain",
    exec_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    target_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    toolchain = ":clang",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

filegroup(name = "nothing")

cc_toolchain(
    name = "clang",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":clang_config",
)

cc_toolchain_config(
    name = "clang_config",
    abi_libc_version = "2.28",
    abi_version = "gnu",
    compile_flags = [
        "-fPIC",
        "-fstack-protector",
        "-fno-omit-frame-pointer",
        "-isystem" + LIBRARIES + "/include",
    ],
    compiler = "clang",
    cpu = "k8",
    cxx_builtin_include_directories = [
        COMPILER,
        LIBRARIES,
    ],
    cxx_flags = ["-std=c++20"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "--driver-mode=g++",
        "-fuse-ld=lld",
        "-static-libgcc",
        "-static-libstdc++",
        "-Wl,-z,relro,-z,now",
    ],
    link_libs = [
        "-ldl",
        "-pthread",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "glibc",
    target_system_name = "x86_64-conda-linux-gnu",
    tool_paths = {
        "gcc": COMPILER + "/bin/clang",
        # ci/coverage does without `bazel coverage`.
        "gcov": "/bin/false",
        "llvm-cov": "/bin/false",
    } | {
        tool: COMPILER + "/bin/x86_64-conda-linux-gnu-" + tool
        for tool in [
            "ar",
            "cpp",
            "ld",
            "nm",
            "objcopy",
            "objdump",
            "strip",
        ]
    },
    toolchain_identifier = "lockstep",
)

COMMON_HEADERS = [
    "absl/container/flat_hash_map.h",
    "absl/container/flat_hash_set.h",
    "absl/container/inlined_vector.h",
    "absl/functional/function_ref.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_format.h",
    "absl/strings/str_join.h",
    "absl/strings/str_split.h",
    "absl/strings/substitute.h",
    "algorithm",
    "cmath",
    "deque",
    "functional",
    "map",
    "memory",
    "numeric",
    "optional",
    "ranges",
    "set",
    "string",
    "variant",
    "vector",
]

precompiled_headers(
    name = "headers",
    copts = COPTS,
    headers = COMMON_HEADERS,
)

precompiled_headers(
    name = "test_headers",
    copts = TEST_COPTS,
    headers = COMMON_HEADERS + ["gmock/gmock.h"],
)

# What the command links is static, so that it can be copied to another machine.

ARCHIVE = LIBRARIES + "/lib/lib%s.a"

cc_library(
    name = "absl",
    linkopts = [ARCHIVE % ("absl_" + part) for part in [
        "bad_optional_access",
        "bad_variant_access",
        "base",
        "city",
        "civil_time",
        "cord",
        "cord_internal",
        "cordz_functions",
        "cordz_handle",
        "cordz_info",
        "debugging_internal",
        "demangle_internal",
        "exponential_biased",
        "graphcycles_internal",
        "hash",
        "hashtablez_sampler",
        "int128",
        "low_level_hash",
        "malloc_internal",
        "raw_hash_set",
        "raw_logging_internal",
        "spinlock_wait",
        "stacktrace",
        "status",
        "statusor",
        "str_format_internal",
        "strerror",
        "strings",
        "strings_internal",
        "symbolize",
        "synchronization",
        "throw_delegate",
        "time",
        "time_zone",
    ]],
)

cc_library(
    name = "boost_context",
    linkopts = [ARCHIVE % "boost_context"],
)

# For `malloc` of a binary. It saves a quarter of a fuzzing run, and is safe across fork.
cc_library(
    name = "jemalloc",
    linkopts = [
        ARCHIVE % "jemalloc_pic",
        # This build lacks aligned_alloc, and its `free` would be given glibc's memory.
        "-Wl,--defsym=aligned_alloc=memalign,--export-dynamic-symbol=aligned_alloc",
    ],
)

cc_library(
    name = "protobuf_lite",
    linkopts = [ARCHIVE % "protobuf-lite"],
)

cc_library(
    name = "xxhash",
    linkopts = [ARCHIVE % "xxhash"],
)

# What only tests link is shared, and they must use its C++ runtime too.

[cc_library(
    name = name,
    linkopts = ["-Wl,-rpath," + LIBRARIES + "/lib"] + [
        LIBRARIES + "/lib/lib" + file
        for file in files + [
            "stdc++.so.6",
            "gcc_s.so.1",
        ]
    ],
) for name, files in {
    "gtest": [
        "gmock.so",
        "gtest.so",
    ],
    "gtest_main": [
        "gtest_main.so",
        "gmock.so",
        "gtest.so",
    ],
    "mpfr": [
        "mpfr.so",
        "gmp.so",
    ],
    "rapidcheck": ["rapidcheck.so"],
}.items()]
