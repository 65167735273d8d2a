load("@lockstep_libraries//:prefix.bzl", LIBRARIES = "PREFIX")
load("@lockstep_onnx//:prefix.bzl", ONNX = "PREFIX")
load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:compiler_users"])

genrule(
    name = "generate_proto",
    outs = [
        "onnx.pb.cc",
        "onnx.pb.h",
    ],
    cmd = """
        work=$$(mktemp -d) && mkdir -p $$work/compiler/onnx
        cp %s/lib/python3.11/site-packages/onnx/onnx.proto $$work/compiler/onnx
        %s/bin/protoc -I $$work --cpp_out=lite:$(RULEDIR)/../.. compiler/onnx/onnx.proto
        rm -r $$work
    """ % (ONNX, LIBRARIES),
    visibility = ["//visibility:private"],
)

lockstep_library(
    name = "model",
    srcs = [
        "decode.cc",
        "element_types.cc",
        "external_data.cc",
        "external_data.h",
        "foreign.cc",
        "model.cc",
        "onnx.pb.cc",
    ],
    hdrs = [
        "decode.h",
        "element_types.h",
        "foreign.h",
        "messages.h",
        "model.h",
        "onnx.pb.h",
        "stand_ins.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//tools/deps:protobuf_lite",
    ],
)

lockstep_library(
    name = "import",
    srcs = [
        "call.cc",
        "call.h",
        "folding.cc",
        "folding.h",
        "import.cc",
        "translator.cc",
        "translator.h",
    ] + glob(["rules/*"]),
    hdrs = ["import.h"],
    implementation_deps = ["//compiler/reference:index_checks"],
    deps = [
        ":model",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_library(
    name = "export",
    srcs = [
        "export.cc",
        "forms.cc",
        "forms.h",
        "legalize.cc",
        "legalize.h",
        "writer.cc",
        "writer.h",
    ],
    hdrs = ["export.h"],
    deps = [
        ":model",
        "//compiler/autograd",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_library(
    name = "round_trip",
    testonly = True,
    srcs = ["round_trip.cc"],
    hdrs = ["round_trip.h"],
    deps = [
        ":export",
        ":import",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [":model"],
)

lockstep_test(
    name = "conformance_test",
    srcs = ["conformance_test.cc"],
    deps = [
        ":import",
        ":model",
        ":round_trip",
        "//compiler",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_test(
    name = "export_test",
    srcs = ["export_test.cc"],
    deps = [
        ":export",
        ":model",
        ":round_trip",
        "//compiler",
        "//compiler/text",
    ],
)

lockstep_test(
    name = "import_test",
    srcs = ["import_test.cc"],
    deps = [
        ":export",
        ":import",
        ":model",
        ":testing",
        "//compiler",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_test(
    name = "edges_test",
    srcs = ["edges_test.cc"],
    deps = [
        ":import",
        ":testing",
        "//compiler/reference:index_checks",
    ],
)
