// The requests of the adapter protocol that are about open graphs.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_OPEN_GRAPHS_H_
#define LOCKSTEP_HARNESS_ADAPTERS_OPEN_GRAPHS_H_

#include "harness/adapters/adapter.h"
#include "harness/oracles/open_graphs.h"

namespace lockstep {

class OpenAdapterGraphs : public OpenGraphs {
 public:
  OpenAdapterGraphs(Adapter& adapter, const Target& target) : adapter_(adapter), target_(target) {}

  bool judges_any_graph() const override { return adapter_.hello().judges_any_graph; }
  absl::StatusOr<Verdict> Judge(const Case& c, const Comparison& comparison) override;
  absl::StatusOr<std::vector<OpenCall>> Evaluate(const Case& c,
                                                 const std::vector<std::string>& names) override;
  absl::StatusOr<std::pair<int, std::optional<OpenGraph>>> Simplify(const Case& c,
                                                                    int number) override;
  absl::StatusOr<std::string> Write(const Case& c) override;
  absl::StatusOr<Case> Read(const std::string& path, const std::vector<std::string>& dims) override;
  absl::StatusOr<std::string> Dump(const Case& c, const Comparison& comparison,
                                   const Culprit& pass) override;
  absl::StatusOr<Script> WriteScript(const Case& c, const Comparison& comparison) override;

 private:
  absl::StatusOr<nlohmann::json> About(const char* kind, const Case& c) const;
  absl::StatusOr<nlohmann::json> ToCompare(const char* kind, const Case& c,
                                           const Comparison& comparison) const;

  Adapter& adapter_;
  const Target& target_;
};

// Asks under the request's settings, and has `read` take what it needs from the reply.
absl::Status AskAndRead(Adapter& adapter, const nlohmann::json& request,
                        const std::function<void(const nlohmann::json&)>& read);

// A request of this kind about a case, with its graph and its settings.
nlohmann::json RequestAbout(const char* kind, const Case& c);

// These throw for a message that is malformed, which AskAndRead catches.
Case ReadOpenCase(const nlohmann::json& message);
Verdict ReadVerdict(const nlohmann::json& message);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_OPEN_GRAPHS_H_
