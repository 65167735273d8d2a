load("@rules_shell//shell:sh_test.bzl", "sh_test")

package(default_visibility = ["//:harness_users"])

exports_files(["example_adapter.py"])

filegroup(
    name = "lockstep_adapter",
    srcs = glob(["lockstep_adapter/**/*.py"]) + ["lockstep_adapter/py.typed"],
)

filegroup(
    name = "lockstep",
    srcs = glob(["lockstep/**/*.py"]) + ["lockstep/py.typed"],
)

# These need no package, so any Python runs them.
[
    sh_test(
        name = name,
        size = "small",
        srcs = ["tests/run.sh"],
        args = [name],
        data = [
            "tests/%s.py" % name,
            ":lockstep",
            ":lockstep_adapter",
        ],
        env = {"TARGET_PYTHON": "python3"},
    )
    for name in [
        "imports_test",
        "space_test",
    ]
]

REAL_TARGET_TESTS = [
    "blame_test",
    "check_function_test",
    "check_function_within_test",
    "control_flow_test",
    "following_test",
    "generate_test",
    "gpu_test",
    "judged_test",
    "open_case_test",
    "program_blame_test",
    "program_check_test",
    "program_hook_test",
    "pt2_code_test",
    "pt2_indices_test",
    "pt2_test",
    "pytest_plugin_test",
    "pytest_situations_test",
    "rounding_test",
    "samples_test",
    "scripts_test",
    "settings_test",
    "spoiling_test",
]

NIGHTLY = [
    "check_function_within_test",
    "open_case_test",
    "program_blame_test",
    "pytest_situations_test",
    "samples_test",
    "scripts_test",
]

# These need a Python with torch and ONNX Runtime, so `//...` leaves them to ci/targets.
[
    sh_test(
        name = name,
        size = "large",
        timeout = "eternal" if name in NIGHTLY else "long",
        srcs = ["tests/run.sh"],
        args = [name],
        data = glob(["tests/**/*.py"]) + [
            ":lockstep",
            ":lockstep_adapter",
            "//tools:lockstep",
        ],
        tags = ["manual"] + (["nightly"] if name in NIGHTLY else []),
    )
    for name in REAL_TARGET_TESTS
]

test_suite(
    name = "real_targets",
    tags = ["manual"],
    tests = REAL_TARGET_TESTS,
)

XLA_TESTS = [
    "xla_check_function_test",
    "xla_reference_test",
    "xla_test",
]

# These need a Python with JAX, which cannot be installed beside that torch.
[
    sh_test(
        name = name,
        size = "large",
        srcs = ["tests/run.sh"],
        args = [name],
        data = glob(["tests/**/*.py"]) + [
            ":lockstep",
            ":lockstep_adapter",
            "//golden/defects",
            "//tools:lockstep",
        ],
        tags = ["manual"],
    )
    for name in XLA_TESTS
]

test_suite(
    name = "xla",
    tags = ["manual"],
    tests = XLA_TESTS + ["//tools:docs_with_jax_test"],
)
