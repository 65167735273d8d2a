load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "lockstep_library")

lockstep_library(
    name = "cli",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    visibility = ["//tools:__pkg__"],
    deps = [
        "//compiler",
        "//compiler:unit_probe",
        "//compiler/codegen:hip_text",
        "//compiler/onnx:export",
        "//compiler/onnx:import",
        "//compiler/process:cores",
        "//compiler/reference:index_checks",
        "//compiler/text",
        "//harness/adapters",
        "//harness/adapters:python",
        "//harness/bisect",
        "//harness/bounds",
        "//harness/campaign",
        "//harness/lockstep:manual_bisection",
        "//harness/lockstep:struck_sites",
        "//harness/reduce",
        "//harness/report",
        "//harness/target:case_settings",
        "//harness/target:lockstep",
        "//harness/triage",
    ],
    alwayslink = True,
)

[sh_test(
    name = script.removesuffix(".sh"),
    srcs = [script],
    data = glob([
        "*_test.js",
        "testdata/*",
    ]) + [
        "//:ci/bisect-step",
        "//golden:cases",
        "//golden:findings_test",
        "//golden:formats",
        "//python:example_adapter.py",
        "//tools:lockstep",
        "//tools:testing.sh",
    ],
) for script in glob(["*_test.sh"])]
