load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:cc.bzl", "lockstep_binary")

EXAMPLES = [
    "extend",
    "model_server",
    "train",
]

[lockstep_binary(
    name = name,
    srcs = [name + ".cc"],
    deps = [
        "//compiler",
        "//compiler/text",
    ],
) for name in EXAMPLES]

sh_test(
    name = "examples_test",
    srcs = ["examples_test.sh"],
    data = EXAMPLES + [
        "//tools:lockstep",
        "//tools:testing.sh",
    ],
)
