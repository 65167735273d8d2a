"""What Lockstep's build files need in a WORKSPACE, its own or another."""

load("//tools/deps:environments.bzl", "declare_environments")

# buildifier: disable=unnamed-macro
def lockstep_repositories():
    """Registers the C++ toolchain, and declares stand-ins for the rule sets that are missing."""
    for name in ["bazel_skylib", "rules_cc", "rules_python", "rules_shell"]:
        if not native.existing_rule(name):
            _stand_in(name = name)
    declare_environments()
    native.register_toolchains(str(Label("//tools/deps:toolchain")))

def _stand_in_impl(context):
    root = context.path(Label("//:WORKSPACE")).dirname
    context.file("WORKSPACE")
    for entry in root.get_child("tools/stand_ins", context.name).readdir():
        context.symlink(entry, entry.basename)

_stand_in = repository_rule(implementation = _stand_in_impl, local = True)
