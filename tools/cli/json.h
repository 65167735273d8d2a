// JSON for `--json`. Only json.cc includes the library, which is slow to compile.

#ifndef LOCKSTEP_TOOLS_CLI_JSON_H_
#define LOCKSTEP_TOOLS_CLI_JSON_H_

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/case.h"

namespace lockstep {

class Json {
 public:
  // These convert implicitly, so that a value reads like its JSON.
  // NOLINTBEGIN(google-explicit-constructor)
  Json(bool value);
  Json(double value);
  template <std::integral T>
  Json(T value) : Json(Integer(static_cast<int64_t>(value))) {}
  Json(const char* value) : Json(std::string(value)) {}
  Json(const std::string& value);
  Json(const Culprit& culprit);
  Json(const Rate& rate);
  template <typename T>
  Json(const std::vector<T>& items) : Json(Array({items.begin(), items.end()})) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Null()) {}
  // NOLINTEND(google-explicit-constructor)

  using Members = std::vector<std::pair<std::string, Json>>;
  static Json Object(const Members& members);

  // On stdout.
  void Print() const;

 private:
  struct Value;
  explicit Json(Value value);
  static Json Null();
  static Json Integer(int64_t value);
  static Json Array(const std::vector<Json>& items);

  std::shared_ptr<const Value> value_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_JSON_H_
