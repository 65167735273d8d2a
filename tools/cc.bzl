"""C++ rules with the flags that all of Lockstep is built with."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initialisers leave fields at their defaults on purpose.
    "-Wno-missing-field-initializers",
    # Exact results: a*b+c must round twice.
    "-ffp-contract=off",
    "-fno-math-errno",
]

def lockstep_library(name, copts = [], **kwargs):
    cc_library(name = name, copts = _COPTS + copts, **kwargs)

def lockstep_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def lockstep_test(name, deps = [], copts = ["-O0"], size = "medium", **kwargs):
    """A GoogleTest test. Its own code is not optimised, which halves the time to compile it."""
    cc_test(
        name = name,
        size = size,
        copts = _COPTS + ["-U_FORTIFY_SOURCE"] + copts,
        deps = deps + [Label("//tools/deps:gtest_main")],
        **kwargs
    )

def embed_text(name, srcs, out):
    """Writes the files `srcs`, joined, to `out` as one C++ raw string literal."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [out],
        cmd = "(printf 'R\"lockstep('; cat $(SRCS); printf ')lockstep\"') > $@",
    )
