// Hashes that are the same in every process and on every machine, unlike absl::Hash.

#ifndef LOCKSTEP_COMPILER_BASE_HASH_H_
#define LOCKSTEP_COMPILER_BASE_HASH_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace lockstep {

uint64_t StableHash(absl::string_view bytes, uint64_t seed = 0);

// 128 bits as 32 hexadecimal digits.
std::string Fingerprint(absl::string_view bytes);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_HASH_H_
