"""Bazel 7's built-in rules."""

def sh_binary(**kwargs):
    native.sh_binary(**kwargs)  # buildifier: disable=native-sh-binary
