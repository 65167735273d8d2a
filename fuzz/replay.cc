// Stands in for libFuzzer in ordinary builds: gives a target each file that is named.

#include <cstdio>

#include "compiler/base/files.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size);

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    std::puts(argv[i]);
    const std::string bytes = lockstep::ReadFile(argv[i]).value();
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
