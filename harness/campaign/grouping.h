// Tells whether two failures come from one defect.
//
// Where culprits are narrow, the culprit says so. Elsewhere one pass or stage holds many defects,
// which differ in the ops that they need.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_GROUPING_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_GROUPING_H_

#include <string>
#include <vector>

#include "harness/campaign/run.h"
#include "harness/oracles/verdict.h"

namespace lockstep {

// The same for all cases with one narrow culprit, whatever their names, shapes and values. Without
// a culprit, it goes by the oracle and the failure.
std::string GroupOf(const std::string& oracle, const Failure& failure,
                    const std::vector<Culprit>& culprits);

// The first finding that has the group, or -1.
int FindGroup(const std::vector<Finding>& findings, const std::string& group);

// The ops of a graph, each with the kind of its dtype. An open graph has the kinds of its inputs
// instead. Sorted.
std::vector<std::string> TraitsOf(const Case& c);

// What sets a wrong result apart whatever the ops, such as a NaN in a gradient. Mostly empty.
// `given` are the settings that all cases of the run have.
std::string SymptomOf(const Case& c, const Verdict& verdict, const Settings& given = {});
// A stage between the first and the last treats all ops alike. So its failures with one symptom are
// one group, whichever ops show it.
std::string GroupOnRung(const Rung& rung, const std::string& symptom);

// The groups of a reduced finding with broad culprits: one that names it, and one by which
// Resembles knows it.
std::vector<std::string> BroadGroupsOf(const Finding& finding,
                                       const std::vector<std::string>& traits);

// Whether a failure of a graph with these traits could be the known one. It has all that some
// reduced case of that finding has.
bool Resembles(const Failure& failure, const std::vector<std::string>& traits,
               const Finding& known);

// For reduced findings of a target with broad culprits. `narrow` says that the first of `b` is an
// exception, such as the lowering of one op.
bool HasSameCause(const Finding& a, const Finding& b, bool narrow);
// Whether `a` shows the cause better: by a worse failure, or with fewer ops.
bool ShowsBetter(const Finding& a, const Finding& b);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_GROUPING_H_
