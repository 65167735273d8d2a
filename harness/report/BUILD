load("//tools:cc.bzl", "embed_text", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

embed_text(
    name = "style",
    srcs = ["page.css"],
    out = "page.css.inc",
)

embed_text(
    name = "script",
    srcs = ["page.js"],
    out = "page.js.inc",
)

lockstep_library(
    name = "report",
    srcs = [
        "chart.cc",
        "chart.h",
        "finding_card.cc",
        "finding_card.h",
        "judged.cc",
        "junit.cc",
        "listing.cc",
        "markup.cc",
        "markup.h",
        "page.cc",
        "page.css.inc",
        "page.js.inc",
        "picture.cc",
        "reach.cc",
    ],
    hdrs = [
        "judged.h",
        "listing.h",
        "picture.h",
        "reach.h",
        "report.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/gate",
        "//compiler/process",
        "//compiler/text",
        "//harness/campaign",
        "//harness/oracles",
        "//harness/target:lockstep",
        "//harness/triage",
    ],
)

lockstep_test(
    name = "report_test",
    srcs = ["report_test.cc"],
    deps = [":report"],
)
