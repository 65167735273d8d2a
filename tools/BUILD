exports_files(["cc.bzl"])
