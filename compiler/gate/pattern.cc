#include "compiler/gate/pattern.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/gate/stops.h"
#include "compiler/gate/terms.h"

namespace lockstep {
namespace {

absl::Status NoSuchStop(absl::string_view name) {
  std::vector<std::string> names;
  for (const Stop& stop : Stops()) names.push_back(stop.name);
  return Invalid("a compile cannot stop after ", Quoted(name), "; it can after ", Join(names));
}

}  // namespace

absl::Status GatePattern::Add(const std::string& term) {
  if (term == "log=ir") {
    logs_ir_ = true;
    return absl::OkStatus();
  }
  if (absl::string_view name = term; absl::ConsumePrefix(&name, "stop=")) {
    stop_ = StopNamed(name);
    return *stop_ >= 0 ? absl::OkStatus() : NoSuchStop(name);
  }
  const int position = static_cast<int>(terms_.size());
  uint64_t seed = 0;
  if (term.starts_with("chaos=") && absl::SimpleAtoi(term.substr(6), &seed)) {
    terms_.push_back({.chaos = seed});
  } else if (term.size() > 1 && (term[0] == '+' || term[0] == '-')) {
    terms_.push_back({term[0] == '+', term.substr(1)});
  } else {
    return Invalid("a gate term is -GLOB, +GLOB, chaos=N, stop=PASS, log=ir or @FILE, not ",
                   Quoted(term));
  }
  const std::string& glob = terms_.back().glob;
  if (glob.empty() || glob.find('*') != glob.npos) {
    inexact_.push_back(position);
  } else if (SplitSite(glob).rule.empty()) {
    return Invalid("the gate term ", Quoted(term),
                   " names no site; for a whole pass or subsystem, write ", term.substr(0, 1), "*/",
                   glob, "/*");
  } else {
    exact_[glob] = position;
  }
  return absl::OkStatus();
}

absl::StatusOr<GatePattern> GatePattern::Parse(absl::string_view text) {
  GatePattern pattern;
  LS_ASSIGN_OR_RETURN(const std::vector<GateTerm> terms, ReadGateTerms(text));
  for (const GateTerm& term : terms) LS_RETURN_IF_ERROR(term.Locate(pattern.Add(term.text)));
  return pattern;
}

bool GatePattern::Allows(absl::string_view site) const {
  const auto found = exact_.find(site);
  const int exact = found == exact_.end() ? -1 : found->second;
  for (auto i = inexact_.rbegin(); i != inexact_.rend() && *i > exact; ++i) {
    const Term& term = terms_[*i];
    // The seed also picks how many are refused: a half, a quarter or an eighth.
    if (term.glob.empty() && StableHash(site, term.chaos) % (2 << term.chaos % 3) == 0)
      return false;
    if (!term.glob.empty() && MatchesGlob(term.glob, site)) return term.allow;
  }
  return exact < 0 || terms_[exact].allow;
}

std::string OnlySites(const std::vector<std::string>& sites) {
  std::string pattern = "-*";
  for (const std::string& site : sites) absl::StrAppend(&pattern, ",+", site);
  return pattern;
}

SiteParts SplitSite(absl::string_view site) {
  const auto take = [&](char separator) {
    const std::string part(site.substr(0, site.find(separator)));
    site.remove_prefix(std::min(part.size() + 1, site.size()));
    return part;
  };
  return {take('/'), take('/'), take('/'), take('@'), std::string(site)};
}

std::string EscapeSitePart(absl::string_view name) {
  std::string escaped;
  for (char c : name) {
    if (absl::ascii_isalnum(c) || c == '_' || c == '.' || c == ':') {
      escaped += c;
    } else {
      absl::StrAppend(&escaped, "%", absl::Hex(static_cast<unsigned char>(c), absl::kZeroPad2));
    }
  }
  return escaped;
}

}  // namespace lockstep
