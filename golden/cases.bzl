"""Turns a folder of cases into a test."""

load("@rules_cc//cc:cc_test.bzl", "cc_test")

def lockstep_case_tests(name, folder, **kwargs):
    """Each `.case` file in `folder` must pass every oracle, and match the golden files beside it.

    Args:
      name: of the test.
      folder: within the calling package.
      **kwargs: passed on to cc_test.
    """
    native.filegroup(name = name + "_cases", srcs = native.glob([folder + "/*.case"]))
    cc_test(
        name = name,
        args = ["$(rootpaths %s_cases)" % name],
        data = native.glob([folder + "/**"]) + [name + "_cases"],
        deps = [Label("//golden:runner")],
        **kwargs
    )
