#include "codec/json.h"

#include "advise/advice.h"

namespace limno::advise {
namespace {

using Object = nlohmann::ordered_json;

// Raised when a member goes or changes its meaning.
constexpr int kReportVersion = 1;

Object known_json(Object value, Origin origin) {
  return {{"value", std::move(value)}, {"origin", name_of(origin)}};
}

template <typename T>
Object known_json(const Known<T>& known) {
  return known_json(known.value, known.origin);
}

Object engines_json(const std::vector<const Engine*>& engines) {
  Object names = Object::array();
  for (const Engine* engine : engines) names.push_back(engine->name);
  return known_json(std::move(names), engines.empty() ? Origin::assumed : Origin::given);
}

Object workload_json(const Workload& workload) {
  Object current;
  if (!workload.current_format.empty()) {
    current = {{"format", workload.current_format}, {"mode", name_of(workload.current_mode)}};
  }
  return {{"current", std::move(current)},
          {"readers", engines_json(workload.readers)},
          {"writers", engines_json(workload.writers)},
          {"update_share", known_json(workload.update_share)},
          {"latency_seconds", known_json(workload.latency_seconds)},
          {"queries", known_json(name_of(workload.queries.value), workload.queries.origin)},
          {"filter", known_json(workload.filters)},
          {"key", known_json(workload.key)},
          {"catalog", known_json(workload.catalog)},
          {"bytes", known_json(workload.bytes)}};
}

Object reasons_json(const std::vector<Reason>& reasons) {
  Object array = Object::array();
  for (const Reason& reason : reasons) {
    array.push_back({{"basis", name_of(reason.basis)}, {"text", reason.text}});
  }
  return array;
}

Object decision_json(const Decision& decision) {
  return {{"choice", decision.choice}, {"reasons", reasons_json(decision.reasons)}};
}

Object recommendation_json(const Advice& advice) {
  const Recommendation& recommendation = advice.recommendation;
  Object upkeep = Object::array();
  for (const Decision& step : recommendation.upkeep) upkeep.push_back(decision_json(step));
  return {{"format", decision_json(recommendation.format)},
          {"mode", decision_json(recommendation.mode)},
          {"index", decision_json(advice.chosen().design.index)},
          {"layout", decision_json(advice.chosen().design.layout)},
          {"upkeep", std::move(upkeep)},
          {"notes", recommendation.notes},
          {"create_table", recommendation.create_table},
          {"copy_rows",
           recommendation.copy_rows.empty() ? Object() : Object(recommendation.copy_rows)}};
}

Object variant_json(const Variant& variant) {
  return {{"format", variant.format}, {"mode", name_of(variant.mode)}};
}

Object figures_json(const Variant& variant, const Figures& figures) {
  Object json = variant_json(variant);
  const bool is_measured = figures.refusal.empty();
  const auto add = [&](const char* name, const Object& value) {
    json[name] = is_measured ? value : Object();
  };
  add("load_seconds", figures.load_seconds);
  add("load_bytes", figures.load_bytes);
  add("write_seconds", figures.write_seconds);
  add("write_bytes", figures.write_bytes);
  add("scan_seconds", figures.scan_seconds);
  add("lookup_seconds", figures.lookup_seconds ? Object(*figures.lookup_seconds) : Object());
  json["not_measured"] = is_measured ? Object() : Object(figures.refusal);
  return json;
}

Object measurement_json(const Advice& advice, const Measurement& measurement) {
  Object results = Object::array();
  for (size_t i = 0; i < advice.options.size(); ++i) {
    results.push_back(figures_json(advice.options[i].variant, measurement.figures[i]));
  }
  const SampleSummary& sample = measurement.sample;
  return {{"source_rows", sample.source_rows},
          {"loaded_rows", sample.loaded_rows},
          {"commits", sample.commits},
          {"changes", sample.changes},
          {"changes_origin", name_of(sample.origin)},
          {"final_rows", sample.final_rows},
          {"lookup_columns", measurement.lookup_columns},
          {"results", std::move(results)}};
}

}  // namespace

std::string advice_as_json(const Advice& advice) {
  Object options = Object::array();
  for (const Option& option : advice.options) {
    options.push_back(variant_json(option.variant));
    options.back()["ruled_out"] = reasons_json(option.obstacles);
  }
  const Object json{
      {"report_version", kReportVersion},
      {"workload", workload_json(advice.workload)},
      {"recommendation", recommendation_json(advice)},
      {"options", std::move(options)},
      {"measured", advice.measurement ? measurement_json(advice, *advice.measurement) : Object()}};
  return json.dump(2, ' ', false, Object::error_handler_t::replace) + '\n';
}

}  // namespace limno::advise
