load("@lockstep_compiler//:prefix.bzl", COMPILER = "PREFIX")
load("@lockstep_onnx//:prefix.bzl", ONNX = "PREFIX")
load("@lockstep_test_programs//:prefix.bzl", PROGRAMS = "PREFIX")
load("@rules_shell//shell:sh_binary.bzl", "sh_binary")

# Every test runs under this (.bazelrc), and so finds the same programs on any machine.
sh_binary(
    name = "with_programs",
    srcs = ["with_programs.sh"],
    visibility = ["//visibility:public"],
)

genrule(
    name = "script",
    outs = ["with_programs.sh"],
    cmd = """cat > $@ <<'END'
#!/bin/sh
export PATH="%s/bin:%s/bin:$$PATH"
export ONNX_TEST_DATA="%s/lib/python3.11/site-packages/onnx/backend/test/data"
exec "$$@"
END""" % (PROGRAMS, COMPILER, ONNX),
)
