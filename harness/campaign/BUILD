load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "campaign",
    srcs = [
        "campaign.cc",
        "cases.cc",
        "elusive_findings.cc",
        "elusive_findings.h",
        "findings.cc",
        "findings.h",
        "outside_cases.cc",
        "outside_cases.h",
        "outside_findings.cc",
        "outside_findings.h",
        "run.cc",
        "run_folder.cc",
        "suppressions.cc",
    ],
    hdrs = [
        "campaign.h",
        "cases.h",
        "run.h",
        "run_folder.h",
        "suppressions.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/gate",
        "//compiler/process",
        "//compiler/text",
        "//compiler/workers",
        "//harness/generator",
        "//harness/oracles",
        "//harness/target",
        "//harness/target:case_settings",
        "//harness/triage",
    ],
)

lockstep_test(
    name = "elusive_findings_test",
    srcs = ["elusive_findings_test.cc"],
    deps = [":campaign"],
)

lockstep_test(
    name = "suppressions_test",
    srcs = ["suppressions_test.cc"],
    data = ["//golden:formats"],
    deps = [":campaign"],
)
