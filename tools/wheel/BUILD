load("@lockstep_compiler//:prefix.bzl", COMPILER = "PREFIX")
load("@lockstep_packaging//:prefix.bzl", PACKAGING = "PREFIX")
load("@rules_shell//shell:sh_test.bzl", "sh_test")

# //tools:wheel gives it its name. In a package of its own, only a wheel needs its tools.
genrule(
    name = "packed",
    srcs = [
        "METADATA",
        "WHEEL",
        "entry_points.txt",
        "//:LICENSE",
        "//:README.md",
        "//python:lockstep",
        "//python:lockstep_adapter",
        "//tools:lockstep",
    ],
    outs = ["packed.zip"],
    cmd = """
        work=$$(mktemp -d) && info=$$work/lockstep-$$(sed -n 's/^Version: //p' $(location METADATA)).dist-info
        for file in $(locations //python:lockstep) $(locations //python:lockstep_adapter); do
          install -D -m 644 $$file $$work/$${file##*python/}
        done
        install -D -s --strip-program=%s/bin/x86_64-conda-linux-gnu-strip \\
            $(location //tools:lockstep) $$work/lockstep/bin/lockstep
        install -D -m 644 -t $$info $(location WHEEL) $(location entry_points.txt)
        install -D -m 644 -t $$info/licenses $(location //:LICENSE)
        cat $(location METADATA) $(location //:README.md) > $$info/METADATA
        mkdir $$work.out
        SOURCE_DATE_EPOCH=1600000000 %s/bin/python -m wheel pack -d $$work.out $$work > /dev/null
        mv $$work.out/*.whl $@ && rm -r $$work $$work.out
    """ % (COMPILER, PACKAGING),
    visibility = ["//tools:__pkg__"],
)

sh_test(
    name = "wheel_test",
    srcs = ["wheel_test.sh"],
    data = [
        "//:MODULE.bazel",
        "//:recipe/recipe.yaml",
        "//tools:testing.sh",
        "//tools:wheel",
    ],
)
