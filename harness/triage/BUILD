load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "triage",
    srcs = [
        "bug_report.cc",
        "markdown.cc",
        "markdown.h",
        "recurrence.cc",
        "sealed.cc",
        "triage.cc",
    ],
    hdrs = [
        "bug_report.h",
        "recurrence.h",
        "sealed.h",
        "triage.h",
    ],
    deps = [
        "//compiler/gate",
        "//harness/bisect",
        "//harness/oracles",
        "//harness/reduce",
    ],
)

lockstep_test(
    name = "triage_test",
    srcs = ["triage_test.cc"],
    copts = [],
    deps = [
        ":triage",
        "//harness/campaign",
        "//harness/target:lockstep",
    ],
)
