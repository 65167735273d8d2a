"""Bazel 7's built-in rules."""

def cc_test(**kwargs):
    native.cc_test(**kwargs)  # buildifier: disable=native-cc-test
