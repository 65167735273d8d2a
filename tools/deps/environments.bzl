"""Everything that the build takes from outside: environments from conda-forge.

Each is installed when first needed, without root, and is shared by all of a user's workspaces. Its
repository has one file, `prefix.bzl`, which gives its path.
"""

_ENVIRONMENTS = {
    "compiler": ("compiling C++", [
        "clangxx=19.1.7",
        "lld=19.1.7",
        "libgcc-devel_linux-64=14.3",
        "libstdcxx-devel_linux-64=14.3",
        # So the command runs with glibc 2.28 and later.
        "sysroot_linux-64=2.28",
    ]),
    "libraries": ("the libraries that Lockstep and its tests link", [
        # The command is one file, and later packages of these four have no static archives.
        "boost-cpp=1.71.0",
        "jemalloc=5.2.0",
        "libabseil-static=20220623.0",
        "libprotobuf=3.11.4",
        "cereal=1.3.2",
        "cli11=2.3.2",
        "gmock=1.17.0",
        "mpfr=4.2",
        "nlohmann_json=3.11.3",
        "rapidcheck=2023.4.13",
        "xxhash=0.8",
    ]),
    "onnx": ("ONNX's schema and test models", ["--no-deps", "onnx=1.22.0=py311*"]),
    "packaging": ("making the wheel", ["python=3.12", "wheel"]),
    "test_programs": ("the programs that tests run", [
        "git",
        "graphviz",
        "libxml2",
        "llvm-tools=19",
        "python=3.12",
    ]),
}

def _environment_impl(context):
    # Actions do not declare these files, so other packages need another path.
    folder = "%s-%x" % (context.attr.kind, hash(" ".join(context.attr.packages)) & 0xffffffff)
    script = 'source "$0" && need_conda "$@" && printf %s "$programs/$1"'
    installer = context.path(Label("//tools:install.sh"))
    context.report_progress("installing " + context.attr.why)
    result = context.execute(
        ["bash", "-c", script, installer, folder, context.attr.why] + context.attr.packages,
        timeout = 3600,
    )
    if result.return_code != 0:
        fail(result.stderr)
    context.watch(result.stdout + "/.complete")
    context.file("BUILD")
    context.file("prefix.bzl", "PREFIX = %r\n" % result.stdout)

_environment = repository_rule(
    implementation = _environment_impl,
    attrs = {"kind": attr.string(), "packages": attr.string_list(), "why": attr.string()},
    environ = ["HOME", "XDG_DATA_HOME"],
)

def _hip_headers_impl(context):
    roots = [context.getenv("ROCM_PATH") or "/opt/rocm", "/usr"]
    folders = [context.path(root + "/include/hip") for root in roots]
    for folder in folders:
        context.watch(folder.get_child("hiprtc.h"))
    found = [folder for folder in folders if folder.get_child("hiprtc.h").exists]
    if found:
        context.symlink(found[0], "hip")
    context.file("BUILD", """
load("@rules_cc//cc:cc_library.bzl", "cc_library")

# No platform has it. Loading @platforms//:incompatible would download rules_license.
constraint_setting(name = "presence")

constraint_value(name = "missing", constraint_setting = ":presence")

cc_library(
    name = "headers",
    hdrs = glob(["hip/**"], allow_empty = True),
    includes = ["."],
    target_compatible_with = %r,
    visibility = ["//visibility:public"],
)
""" % ([] if found else [":missing"]))

# conda-forge lacks HIP's headers. Without the system's, Bazel skips the test that needs them.
_hip_headers = repository_rule(implementation = _hip_headers_impl)

# buildifier: disable=unnamed-macro
def declare_environments():
    """Declares `@lockstep_compiler` and its like."""
    for kind, (why, packages) in _ENVIRONMENTS.items():
        _environment(name = "lockstep_" + kind, kind = kind, packages = packages, why = why)
    _hip_headers(name = "lockstep_hip_headers")

def _environments_impl(context):
    declare_environments()
    return context.extension_metadata(reproducible = True)

environments = module_extension(implementation = _environments_impl)
