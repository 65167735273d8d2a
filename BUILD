exports_files([
    "LICENSE",
    "MODULE.bazel",
    "README.md",
    "ci/bisect-step",
    "recipe/recipe.yaml",
])

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/**/*.md"]),
    visibility = ["//tools:__pkg__"],
)

# What the archive holds beside the command.
filegroup(
    name = "shipped",
    srcs = [
        "LICENSE",
        "README.md",
    ] + glob([
        "ci/kubernetes/*",
        "ci/slurm/*.sbatch",
        "docs/**",
    ]),
    visibility = ["//tools:__pkg__"],
)

# Who may depend on what. The compiler knows nothing of the harness.

package_group(
    name = "harness_users",
    packages = [
        "//fuzz/...",
        "//golden/...",
        "//harness/...",
        "//python/...",
        "//tools/...",
    ],
)

package_group(
    name = "compiler_users",
    includes = [":harness_users"],
    packages = ["//compiler/..."],
)
