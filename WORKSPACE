workspace(name = "lockstep")

load("//tools:workspace.bzl", "lockstep_repositories")

lockstep_repositories()
