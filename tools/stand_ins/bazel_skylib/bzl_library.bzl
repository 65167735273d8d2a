"""Bazel's own build files name this rule, and nothing here builds it."""

def bzl_library(name, visibility = None, **_kwargs):
    native.filegroup(name = name, visibility = visibility)
