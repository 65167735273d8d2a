name: Prepare
description: Gives a Debian container the micromamba that tools/bazel needs, and a build cache.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends bzip2 ca-certificates curl
        echo "build --disk_cache=$HOME/bazel-cache" >user.bazelrc
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
        generate-run-shell: false
    - uses: actions/cache@v4
      with:
        path: ~/bazel-cache
        key: bazel-${{ github.job }}-${{ github.sha }}
        restore-keys: bazel-${{ github.job }}-
