#!/usr/bin/env bash
# Which outside compilers and libraries the command uses, and what it says of one that does not work.
# shellcheck source=tools/testing.sh
source tools/testing.sh

export LOCKSTEP_CACHE=0
model=$TEST_TMPDIR/a.case
printf 'lockstep 1\ninput x: f32[2] = [1, 2]\ny = neg(x)\nreturn y\n' >"$model"

# stand_in FILE KIND MAJOR MINOR [FLAG]...
stand_in() {
  mkdir -p "$(dirname "$1")"
  clang++-19 -shared -fPIC -nostdlib++ "-D$2" "-DMAJOR=$3" "-DMINOR=$4" "${@:5}" \
    "-Wl,-soname,$(basename "$1")" "$root/compiler/toolchain/cuda_stand_in.cc" -o "$1"
}

# toolkit FOLDER MAJOR MINOR
toolkit() {
  stand_in "$1/libnvrtc.so.$2" NVRTC "$2" "$3"
  stand_in "$1/libnvrtc-builtins.so.$2.$3" BUILTINS "$2" "$3"
  stand_in "$1/libnvJitLink.so.$2" LINKER "$2" "$3"
}

# driver FOLDER MAJOR MINOR CAPABILITY
driver() {
  sed -n 's/^LS_GPU([^,]*, [^,]*, \([^,]*\),.*/extern "C" [[gnu::weak]] int \1() { return 0; }/p' \
    "$root/compiler/runtime/gpu_api.def" >rest.cc
  stand_in "$1/libcuda.so.1" DRIVER "$2" "$3" "-DCAPABILITY=$4" rest.cc
}

cubin=(lockstep compile "$model" --emit code-object --arch sm_90 -o cubin)

test_each_release_of_nvjitlink_gets_its_own_symbols_and_options() {
  for minor in 0 2 3 4 5 9; do
    toolkit "$minor" 12 "$minor"
    LD_LIBRARY_PATH=$PWD/$minor exits 0 "${cubin[@]}" --set gpu_library=libnvrtc.so.12
    [[ $(od -An -tu1 cubin) -eq 12 ]]
  done
}

test_the_libraries_of_nvrtc_are_found_beside_it() {
  toolkit lib 12 6
  mv lib/libnvrtc.so.12 lib/libnvrtc.so.12.6.85
  exits 0 "${cubin[@]}" --set "gpu_library=$PWD/lib/libnvrtc.so.12.6.85"
  rm lib/libnvrtc-builtins.so.12.6
  exits 3 "${cubin[@]}" --set "gpu_library=$PWD/lib/libnvrtc.so.12.6.85"
}

test_the_nvrtc_is_one_that_suits_the_driver_and_the_gpu() {
  toolkit lib 12 6
  toolkit lib 13 0
  export LD_LIBRARY_PATH=$PWD/lib
  driver lib 12 4 9
  exits 0 lockstep run "$model" --backend cuda && says 'a cubin of CUDA 12'
  driver lib 13 0 9
  exits 0 lockstep run "$model" --backend cuda && says 'a cubin of CUDA 13'
  driver lib 13 0 7
  exits 0 lockstep run "$model" --backend cuda && says 'a cubin of CUDA 12'
  driver lib 11 8 9
  exits 3 lockstep run "$model" --backend cuda && says 'the driver supports only CUDA 11.8'
}

test_a_cxx_that_does_not_work_is_never_replaced() {
  touch not_executable
  for CXX in /no/such/c++ no-such-c++ ./not_executable /bin/false /bin/true 'g++ --no-such-flag'; do
    export CXX
    exits 3 lockstep run "$model" --backend host && says "CXX='${CXX//+/.}' does not work"
    exits 3 lockstep check "$model" --backend host && says 'CXX=.* does not work'
    exits 3 lockstep check "$model" --oracle backends && says 'CXX=.* does not work'
  done
  for CXX in /no/such/c++ /bin/false; do
    exits 3 lockstep fuzz --backend host --cases 4 --out "run${#CXX}" && says 'CXX=.* does not work'
    exits 3 lockstep doctor && says 'CXX=.* does not work'
    # With a GPU, `auto` needs no compiler for the host.
    grep -qE '^(hip|cuda) +yes' <<<"$output" || exits 3 lockstep run "$model"
    exits 0 lockstep run "$model" --backend sim
  done
  CXX=$'g++\r' exits 0 lockstep run "$model" --backend host
}

test_a_cxx_may_be_a_command_of_several_words() {
  printf '#!/bin/sh\ntouch "%s/used"\nexec "$@"\n' "$PWD" >wrapper
  chmod +x wrapper
  CXX="$PWD/wrapper g++" exits 0 lockstep run "$model" --backend host && says '\[-1, -2\]'
  [[ -e used ]]
}

test_a_kernel_that_a_working_compiler_rejects_is_still_a_finding() {
  printf '#!/bin/sh\nexec g++ -Dk0=1 "$@"\n' >picky
  chmod +x picky
  CXX=$PWD/picky exits 1 lockstep check "$model" --backend host && says 'kernels do not compile'
}

test_a_chosen_library_that_does_not_work_is_never_replaced() {
  for library in /no/such/library.so libm.so.6; do
    exits 3 lockstep run "$model" --set "gpu_library=$library" && says "gpu_library='$library' does not"
    exits 3 lockstep check "$model" --oracle backends --set "gpu_library=$library"
  done
  export ROCM_PATH=$PWD
  exits 3 lockstep run "$model" && says 'ROCM_PATH=.* does not work'
  exits 3 lockstep compile "$model" --emit code-object -o a.co && says 'holds no lib/libhiprtc.so'
  mkdir lib && echo text >lib/libhiprtc.so.6
  exits 3 lockstep compile "$model" --emit code-object -o a.co && says 'ROCM_PATH=.*libhiprtc.so.6'
}

test_a_chosen_cache_folder_that_cannot_be_made_is_an_error() {
  LOCKSTEP_CACHE=1 exits 2 lockstep run "$model" --backend sim --set "cache_dir=$model/cache"
  says cache_dir
}

run_tests
