# Cases that fail in other compilers. docs/defects.md lists them.
filegroup(
    name = "defects",
    srcs = glob(["*/*.case"]),
    visibility = [
        "//harness/adapters:__pkg__",
        "//python:__pkg__",
    ],
)
