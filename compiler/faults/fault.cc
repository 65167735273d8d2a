#include "compiler/faults/fault.h"

#include "compiler/base/names.h"

namespace lockstep {

const std::vector<FaultInfo>& AllFaults() {
  static const auto* const faults = new std::vector<FaultInfo>{
#define LS_FAULT(Enumerator, name, subsystem, pass, description) \
  {Fault::k##Enumerator, name, subsystem, pass, description},
#include "compiler/faults/catalogue.def"
#undef LS_FAULT
  };
  LS_CHECK(faults->size() < 64);
  return *faults;
}

absl::StatusOr<Fault> FaultNamed(absl::string_view name) {
  if (name.empty() || name == "none") return Fault::kNone;
  std::vector<std::string> names;
  for (const FaultInfo& info : AllFaults()) {
    if (name == info.name) return info.fault;
    names.emplace_back(info.name);
  }
  return Invalid("unknown fault ", Quoted(name), DidYouMean(name, names),
                 " (`lockstep faults` lists them)");
}

absl::StatusOr<Faults> Faults::Parse(absl::string_view names) {
  Faults faults;
  for (const std::string& name : Split(names)) {
    LS_ASSIGN_OR_RETURN(const Fault fault, FaultNamed(name));
    faults.Add(fault);
  }
  return faults;
}

}  // namespace lockstep
