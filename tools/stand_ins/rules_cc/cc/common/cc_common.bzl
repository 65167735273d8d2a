"""Bazel 7's built-in module."""

load(":built_in.bzl", "CC_COMMON")

cc_common = CC_COMMON
