load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "campaign",
    srcs = [
        "campaign.cc",
        "cases.cc",
        "corpus.cc",
        "grouping.cc",
        "resolve.cc",
        "resolve.h",
        "run.cc",
        "run_folder.cc",
        "suppressions.cc",
        "triage_queue.cc",
        "triage_queue.h",
    ],
    hdrs = [
        "campaign.h",
        "cases.h",
        "corpus.h",
        "grouping.h",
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
    name = "campaign_test",
    srcs = ["campaign_test.cc"],
    deps = [
        ":campaign",
        "//harness/lockstep:anatomy",
    ],
)

lockstep_test(
    name = "grouping_test",
    srcs = ["grouping_test.cc"],
    deps = [":campaign"],
)

lockstep_test(
    name = "suppressions_test",
    srcs = ["suppressions_test.cc"],
    data = ["//golden:formats"],
    deps = [":campaign"],
)
