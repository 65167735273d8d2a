load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "lockstep_binary", "lockstep_library", "lockstep_test")
load(":fuzzer.bzl", "lockstep_fuzzer")

lockstep_library(
    name = "replay",
    srcs = ["replay.cc"],
    deps = ["//compiler/base"],
)

lockstep_fuzzer(
    name = "pipeline",
    corpus = glob(["corpus/pipeline/*"]),
    deps = [
        "//harness/oracles",
        "//harness/target:lockstep",
        "//harness/testing:expect",
    ],
)

lockstep_fuzzer(
    name = "case",
    corpus = glob(["corpus/case/*"]) + ["//golden:cases"],
    deps = ["//harness/case"],
)

lockstep_fuzzer(
    name = "onnx",
    corpus = glob(["corpus/onnx/*"]),
    deps = [
        "//compiler/onnx:export",
        "//compiler/onnx:import",
    ],
)

lockstep_fuzzer(
    name = "npy",
    corpus = ["//compiler/text:npy_samples"],
    deps = ["//compiler/text"],
)

lockstep_fuzzer(
    name = "protocol",
    corpus = glob(["corpus/protocol/*"]),
    deps = ["//compiler/workers"],
)

lockstep_test(
    name = "properties_test",
    srcs = [
        "cases.h",
        "properties_test.cc",
    ],
    deps = [
        "//harness/generator",
        "//harness/target:lockstep",
        "//harness/testing:expect",
        "//tools/deps:rapidcheck",
    ],
)

lockstep_test(
    name = "code_object_test",
    srcs = ["code_object_test.cc"],
    deps = [
        "//compiler",
        "//compiler/codegen:unit_cases",
        "//harness/generator",
    ],
)

lockstep_test(
    name = "backends_test",
    srcs = ["backends_test.cc"],
    data = ["//compiler/runtime:libhip_stand_in.so"],
    deps = [
        "//compiler/text",
        "//harness/generator",
        "//harness/target:lockstep",
        "//harness/testing:expect",
    ],
)

lockstep_binary(
    name = "generated",
    srcs = ["generated.cc"],
    deps = [
        "//harness/campaign",
        "//harness/target:lockstep",
    ],
)

sh_test(
    name = "canary_test",
    srcs = ["canary_test.sh"],
    data = [
        ":pipeline_corpus_test",
        ":properties_test",
        "//golden:kinds_test",
        "//tools:lockstep",
        "//tools:testing.sh",
    ],
)
