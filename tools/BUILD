load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":cc.bzl", "lockstep_binary")

lockstep_binary(
    name = "lockstep",
    malloc = "//tools/deps:jemalloc",
    visibility = ["//visibility:public"],
    deps = ["//tools/cli"],
)

# The same bytes from the same sources. The binary holds everything that it needs.
genrule(
    name = "archive",
    srcs = [
        ":lockstep",
        "//:shipped",
    ],
    outs = ["lockstep.tar.gz"],
    cmd = """tar --create --gzip --file $@ --dereference --hard-dereference --mode=u+w,go-w \\
        --owner=0 --group=0 --numeric-owner --mtime=@1600000000 \\
        --transform 's,^$(location :lockstep)$$,bin/lockstep,;s,^,lockstep/,' $(SRCS)""",
    visibility = ["//harness/adapters:__pkg__"],
)

genrule(
    name = "wheel",
    srcs = ["//tools/wheel:packed"],
    outs = ["lockstep-0.2.0-py3-none-manylinux_2_28_x86_64.whl"],
    cmd = "cp $< $@",
    visibility = ["//:harness_users"],
)

sh_test(
    name = "archive_test",
    srcs = ["archive_test.sh"],
    data = [
        "testing.sh",
        ":archive",
    ],
)

sh_test(
    name = "docs_test",
    srcs = ["docs_test.py"],
    args = ["$(rootpaths //:manual)"],
    data = [
        ":lockstep",
        "//:manual",
    ],
)

# Any file of the checkout may name a page, so its result is never cached.
sh_test(
    name = "docs_links_test",
    srcs = ["docs_links_test.py"],
    data = ["//:manual"],
    tags = [
        "external",
        "local",
    ],
)

# ci/targets runs these.
[sh_test(
    name = name,
    size = "large",
    timeout = "eternal" if group == "nightly" else "long",
    srcs = ["docs_test.py"],
    args = ["$(rootpaths //:manual)"],
    data = [
        ":wheel",
        "//:manual",
    ],
    env = {
        "DOCS_GROUP": group,
        "WHEEL": "$(rootpath :wheel)",
    },
    tags = ["manual"] + (["nightly"] if group == "nightly" else []),
) for name, group in [
    ("docs_nightly_test", "nightly"),
    ("docs_with_jax_test", "jax"),
    ("docs_with_torch_test", "torch"),
]]

exports_files([
    "install.sh",
    "testing.sh",
])
