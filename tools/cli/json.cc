#include "tools/cli/json.h"

#include <nlohmann/json.hpp>

#include "tools/cli/terminal.h"

namespace lockstep {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}
Json::Json(bool value) : Json(Value{value}) {}
Json::Json(double value) : Json(Value{value}) {}
Json::Json(const std::string& value) : Json(Value{value}) {}
Json::Json(const Culprit& culprit)
    : Json(Object(
          {{"subsystem", culprit.subsystem}, {"pass", culprit.pass}, {"site", culprit.site}})) {}
Json::Json(const Rate& rate) : Json(Object({{"failures", rate.failures}, {"runs", rate.runs}})) {}
Json Json::Null() { return Json(Value()); }
Json Json::Integer(int64_t value) { return Json(Value{value}); }

Json Json::Array(const std::vector<Json>& items) {
  Value array = {nlohmann::ordered_json::array()};
  for (const Json& item : items) array.json.push_back(item.value_->json);
  return Json(std::move(array));
}

Json Json::Object(const Members& members) {
  Value object = {nlohmann::ordered_json::object()};
  for (const auto& [key, member] : members) object.json[key] = member.value_->json;
  return Json(std::move(object));
}

void Json::Print() const {
  Say(value_->json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace), "\n");
}

}  // namespace lockstep
