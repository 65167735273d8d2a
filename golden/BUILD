load("//tools:cc.bzl", "lockstep_binary", "lockstep_library", "lockstep_test")
load(":cases.bzl", "lockstep_case_tests")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "golden",
    srcs = ["golden.cc"],
    hdrs = ["golden.h"],
    deps = [
        "//compiler/codegen:hip_text",
        "//harness/target:lockstep",
    ],
)

lockstep_library(
    name = "runner",
    srcs = ["runner.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":golden",
        "//harness/campaign",
        "//harness/target:case_settings",
        "//harness/testing:expect",
    ],
    alwayslink = True,
)

lockstep_binary(
    name = "update",
    srcs = ["update.cc"],
    deps = [":golden"],
)

# Kinds of fault that real compilers have shipped.
lockstep_case_tests(
    name = "kinds_test",
    folder = "kinds",
)

# What the passes and the code generator make of common layers.
lockstep_case_tests(
    name = "stages_test",
    folder = "stages",
)

# Bugs that the harness found in Lockstep itself.
lockstep_case_tests(
    name = "findings_test",
    folder = "findings",
)

filegroup(
    name = "cases",
    srcs = glob(["*/*.case"]),
)

# A sample of each version of each stored format.
filegroup(
    name = "formats",
    srcs = glob(["formats/**"]),
)

# The C++ test that `reduce` and `convert` write builds and passes. The command is a source, since as
# a tool it would be built a second time.
genrule(
    name = "regression_source",
    srcs = [
        "findings/abs_of_negated_unsigned.case",
        "//tools:lockstep",
    ],
    outs = ["regression_test.cc"],
    cmd = "$(location //tools:lockstep) convert $(location findings/abs_of_negated_unsigned.case) -o $@",
)

lockstep_test(
    name = "regression_test",
    srcs = ["regression_test.cc"],
    deps = ["//harness/testing:expect"],
)
