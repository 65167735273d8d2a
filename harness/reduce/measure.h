// Compares cases: which is the simpler, and whether two are the same.

#ifndef LOCKSTEP_HARNESS_REDUCE_MEASURE_H_
#define LOCKSTEP_HARNESS_REDUCE_MEASURE_H_

#include <string>

#include "harness/case/case.h"

namespace lockstep {

// The ops that others are simplified to.
inline constexpr const char* kPlainOps[] = {"neg", "add", "sum", "copy_", "rand"};

// A strict order with no endless descent, so a reduction ends. What counts most comes first: ops,
// their kinds, connections, elements, dimensions, dtypes, attributes, values, conditions.
bool Simpler(const Case& a, const Case& b);

// 0 for +0, 1 for 1, 2 for other small whole numbers, 3 for the rest.
int Intricacy(DType dtype, Bits bits);

// The same for graphs, or cases, that would be written out the same.
std::string FingerprintOf(const Graph& graph);
std::string FingerprintOf(const Case& c);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_MEASURE_H_
