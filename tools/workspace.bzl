"""The repositories that Lockstep's build files need, for its own WORKSPACE and for others."""

# buildifier: disable=unnamed-macro
def lockstep_repositories():
    """Declares those that are missing. They come from Debian, so Bazel downloads nothing."""
    for name, path in [
        ("rules_cc", "/usr/share/bazel/rules/cc"),
        ("bazel_skylib", "/usr/share/bazel/tools/skylib"),
    ]:
        if not native.existing_rule(name):
            native.local_repository(name = name, path = path)
    if not native.existing_rule("rules_python"):
        _rules_python(name = "rules_python")

def _rules_python_impl(context):
    context.file("WORKSPACE")
    context.symlink(context.path(Label("//:WORKSPACE")).dirname.get_child("tools/rules_python/python"), "python")

_rules_python = repository_rule(implementation = _rules_python_impl, local = True)
