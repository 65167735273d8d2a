"""Bazel 7's built-in provider."""

load(":built_in.bzl", "CC_INFO")

CcInfo = CC_INFO
