"""C++ rules with the flags that all of Lockstep is built with."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")

COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initialisers leave fields at their defaults on purpose.
    "-Wno-missing-field-initializers",
    # Exact results: a*b+c must round twice.
    "-ffp-contract=off",
    "-fno-math-errno",
    # An index past a container's end is a crash that repeats, and not whatever lay there.
    "-D_GLIBCXX_ASSERTIONS",
]

# A test's own code is not optimised, which halves the time to compile it.
TEST_COPTS = COPTS + ["-O0"]

def _with_headers(rule, headers, copts, deps = [], toolchains = [], **kwargs):
    headers = Label("//tools/deps:" + headers)
    rule(
        copts = copts + ["-include-pch", "$(PRECOMPILED_HEADERS)"],
        deps = deps + [headers],
        toolchains = toolchains + [headers],
        **kwargs
    )

def lockstep_library(name, copts = [], **kwargs):
    # As shared libraries, each would get its own Abseil and C++ runtime.
    _with_headers(cc_library, "headers", COPTS + copts, name = name, linkstatic = True, **kwargs)

def lockstep_binary(name, copts = [], **kwargs):
    _with_headers(cc_binary, "headers", COPTS + copts, name = name, **kwargs)

def lockstep_test(name, deps = [], copts = None, size = "medium", **kwargs):
    """A GoogleTest test.

    Args:
      name: of the test.
      deps: beside GoogleTest.
      copts: if given, its own code is optimised like any other.
      size: as for cc_test.
      **kwargs: passed on to cc_test.
    """
    kwargs.update(name = name, size = size, deps = deps + [Label("//tools/deps:gtest_main")])
    if copts == None:
        _with_headers(cc_test, "test_headers", TEST_COPTS, **kwargs)
    else:
        cc_test(copts = COPTS + copts, **kwargs)

def embed_text(name, srcs, out):
    """Writes the files `srcs`, joined, to `out` as one C++ raw string literal."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [out],
        cmd = "(printf 'R\"lockstep('; cat $(SRCS); printf ')lockstep\"') > $@",
    )
