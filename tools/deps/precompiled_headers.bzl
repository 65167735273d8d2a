"""Parses the standard library and Abseil once, which is most of the time that a file takes."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@lockstep_libraries//:prefix.bzl", LIBRARIES = "PREFIX")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _precompiled_headers_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    if toolchain.toolchain_id != "lockstep":
        fail("Lockstep needs its own C++ toolchain. Put " +
             'register_toolchains("@lockstep//tools/deps:toolchain") before any other.')
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        ),
    )
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    arguments = ctx.actions.args().add_all(flags).add_all(ctx.attr.headers, before_each = "-include")

    # The result names its sources, so none may lie in a sandbox. Their times differ between machines.
    arguments.add_all(["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"])
    arguments.add_all(["-xc++-header", LIBRARIES + "/include/absl/base/config.h", "-o", output])
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = [arguments],
        outputs = [output],
        mnemonic = "CppPrecompile",
    )
    return [
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([output]))),
        platform_common.TemplateVariableInfo({"PRECOMPILED_HEADERS": output.path}),
    ]

precompiled_headers = rule(
    doc = "Name it in `deps` and `toolchains`, and pass `-include-pch $(PRECOMPILED_HEADERS)`.",
    implementation = _precompiled_headers_impl,
    attrs = {"copts": attr.string_list(), "headers": attr.string_list()},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
