load("@rules_cc//cc:defs.bzl", "cc_library")

# Debian's libraries. Their headers are on the system include path; archives are linked statically
# so that the binary can be copied to another machine.

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "absl",
    linkopts = ["-l:libabsl_%s.a" % part for part in [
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
    linkopts = ["-l:libboost_context.a"],
)

cc_library(
    name = "gtest",
    linkopts = [
        "-l:libgmock.a",
        "-l:libgtest.a",
    ],
)

# For `malloc` of a binary. It saves a quarter of a fuzzing run, and is safe across fork.
cc_library(
    name = "jemalloc",
    linkopts = ["-l:libjemalloc_pic.a"],
)

cc_library(
    name = "mpfr",
    linkopts = [
        "-lmpfr",
        "-lgmp",
    ],
)

cc_library(
    name = "protobuf_lite",
    linkopts = ["-l:libprotobuf-lite.a"],
)

cc_library(
    name = "rapidcheck",
    linkopts = ["-l:librapidcheck.a"],
)

cc_library(
    name = "xxhash",
    linkopts = ["-l:libxxhash.a"],
)

cc_library(
    name = "gtest_main",
    linkopts = ["-l:libgtest_main.a"],
    deps = [":gtest"],
)
