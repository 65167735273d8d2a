workspace(name = "lockstep")

# Everything comes from packages that tools/bazel installs, so Bazel downloads nothing.

local_repository(
    name = "rules_cc",
    path = "/usr/share/bazel/rules/cc",
)

local_repository(
    name = "bazel_skylib",
    path = "/usr/share/bazel/tools/skylib",
)

local_repository(
    name = "rules_python",
    path = "tools/rules_python",
)
