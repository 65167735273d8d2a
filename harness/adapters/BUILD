load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

genrule(
    name = "python_files",
    srcs = ["//python:lockstep_adapter"],
    outs = ["python_files.inc"],
    cmd = """for file in $(SRCS); do
      printf '{"%s", R"lockstep(' "$${file##*python/}"; cat "$$file"; printf ')lockstep"},\\n'
    done > $@""",
)

lockstep_library(
    name = "python",
    srcs = [
        "python.cc",
        "python_files.inc",
    ],
    hdrs = ["python.h"],
    deps = [
        "//compiler/base",
        "//compiler/process",
        "//harness/case",
    ],
)

lockstep_library(
    name = "connection",
    srcs = [
        "connection.cc",
        "keeper.cc",
    ],
    hdrs = [
        "connection.h",
        "keeper.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/process",
    ],
)

lockstep_test(
    name = "connection_test",
    srcs = ["connection_test.cc"],
    data = ["testdata/greedy_adapter.py"],
    deps = [":connection"],
)

lockstep_library(
    name = "adapters",
    srcs = [
        "adapter.cc",
        "adapter.h",
        "adapter_target.cc",
        "conformance.cc",
        "generated.cc",
        "generated.h",
        "open_graphs.cc",
        "open_graphs.h",
        "program.cc",
        "protocol.cc",
        "protocol.h",
        "switches.cc",
        "switches.h",
    ],
    hdrs = [
        "adapter_target.h",
        "conformance.h",
        "program.h",
    ],
    deps = [
        ":connection",
        ":python",
        "//compiler/onnx:export",
        "//compiler/onnx:import",
        "//compiler/reference:index_checks",
        "//harness/generator",
        "//harness/oracles",
        "//harness/target",
    ],
)

[
    sh_test(
        name = name,
        srcs = [name + ".sh"],
        data = [
            "testdata/faulty_adapter.py",
            "//python:example_adapter.py",
            "//python:lockstep_adapter",
            "//tools:lockstep",
            "//tools:testing.sh",
        ],
    )
    for name in [
        "protocol_test",
        "triage_test",
    ]
]

sh_test(
    name = "unruly_test",
    srcs = ["unruly_test.sh"],
    data = [
        "testdata/unruly_adapter.py",
        "//python:example_adapter.py",
        "//tools:lockstep",
        "//tools:testing.sh",
    ],
)

REAL_TARGET_TESTS = [
    "inductor_data_test",
    "inductor_test",
    "judge_test",
    "onnxruntime_test",
]

# These need a Python with torch and ONNX Runtime, so `//...` leaves them to ci/targets.
[
    sh_test(
        name = name,
        size = "large",
        srcs = [name + ".sh"],
        data = [
            "testdata/bad_pass.py",
            "testdata/reorder_in_training.py",
            "//golden/defects",
            "//tools:archive",
            "//tools:lockstep",
            "//tools:testing.sh",
            "//tools/bench:planted.py",
        ],
        tags = ["manual"] + (["nightly"] if name == "inductor_test" else []),
    )
    for name in REAL_TARGET_TESTS
]

lockstep_test(
    name = "eager_test",
    size = "large",
    srcs = ["eager_test.cc"],
    tags = ["manual"],
    deps = [":adapters"],
)

test_suite(
    name = "real_targets",
    tags = ["manual"],
    tests = REAL_TARGET_TESTS + [
        "eager_test",
        "//python:real_targets",
        "//tools:docs_nightly_test",
        "//tools:docs_with_torch_test",
    ],
)
