exports_files(["README.md"])

# Who may depend on what. The compiler knows nothing of the harness.

package_group(
    name = "harness_users",
    packages = [
        "//fuzz/...",
        "//golden/...",
        "//harness/...",
        "//tools/...",
    ],
)

package_group(
    name = "compiler_users",
    includes = [":harness_users"],
    packages = ["//compiler/..."],
)
