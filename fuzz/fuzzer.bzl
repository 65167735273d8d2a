"""A libFuzzer target, and a test that replays its corpus."""

load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//tools:cc.bzl", "lockstep_binary", "lockstep_library")

def lockstep_fuzzer(name, deps, corpus):
    """Makes NAME_fuzzer, which needs --config=fuzz, and NAME_corpus_test, which does not.

    Args:
      name: the source is NAME_fuzzer.cc.
      deps: what it links.
      corpus: the files to start from.
    """
    lockstep_library(name = name, srcs = [name + "_fuzzer.cc"], deps = deps, alwayslink = True)
    native.filegroup(name = name + "_corpus", srcs = corpus)
    lockstep_binary(
        name = name + "_fuzzer",
        data = [name + "_corpus"],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [name],
    )
    cc_test(
        name = name + "_corpus_test",
        size = "small",
        args = ["$(rootpaths %s_corpus)" % name],
        data = [name + "_corpus"],
        deps = [name, ":replay"],
    )
