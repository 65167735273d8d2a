# rattler-build build --recipe recipe/recipe.yaml -c conda-forge
context:
  version: "0.2.0"

package:
  name: lockstep
  version: ${{ version }}

source:
  path: ..

build:
  # One package for every Python, though it holds a binary for this platform.
  python:
    version_independent: true
    entry_points:
      - lockstep = lockstep.__main__:main
  dynamic_linking:
    binary_relocation: false
  script: python -m pip install . --no-deps --no-build-isolation -v

requirements:
  build:
    # Bazel installs its pinned toolchain with it.
    - micromamba
  host:
    - pip
    - python 3.12.*
  run:
    - __glibc >=2.28
    - python >=3.10
  ignore_run_exports:
    from_package:
      - python

tests:
  - python:
      imports: [lockstep]
  - script:
      - lockstep fuzz --cases 50
      - code=0; lockstep fuzz --inject add_zero || code=$?; test $code = 1

about:
  summary: Finds, blames and shrinks miscompiles in tensor compilers
  license: Apache-2.0
  license_file: LICENSE
