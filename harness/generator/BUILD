load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "choices",
    srcs = ["choices.cc"],
    hdrs = ["choices.h"],
    deps = ["//compiler/base"],
)

lockstep_library(
    name = "generator",
    srcs = [
        "algebra_idioms.cc",
        "attributes.cc",
        "attributes.h",
        "draft.cc",
        "draft.h",
        "effect_idioms.cc",
        "fill.cc",
        "generator.cc",
        "grow.cc",
        "grow.h",
        "idioms.h",
        "layer_recipes.cc",
        "mutate.cc",
        "operands.cc",
        "operands.h",
        "profile.cc",
        "profile.h",
        "recipes.cc",
        "recipes.h",
        "rewrite_idioms.cc",
        "shape_recipes.cc",
        "shapes.cc",
        "shapes.h",
        "structure_idioms.cc",
        "values.cc",
        "values.h",
    ],
    hdrs = ["generator.h"],
    deps = [
        ":choices",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
    ],
)

lockstep_test(
    name = "generator_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":generator",
        "//compiler/base",
        "//compiler/ir",
        "//compiler/reference",
        "//compiler/text",
    ],
)
