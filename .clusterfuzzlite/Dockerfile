FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
COPY . $SRC/lockstep
WORKDIR $SRC/lockstep
# The image has Bazelisk, which hands over to tools/bazel, which installs the libraries.
RUN bazel version
COPY ci/clusterfuzzlite $SRC/build.sh
