#include "base/error_context.h"
#include "base/text.h"
#include "iceberg/settings.h"
#include "server/commits.h"
#include "server/placement.h"
#include "server/routes.h"
#include "server/view_metadata.h"

namespace limno::server {
namespace {

Json parse_view(const std::string& json, const std::string& path) {
  return concerning(path, [&] {
    Json view = parse_json(json);
    check_view(view);
    return view;
  });
}

Footprint view_footprint(const Json& view) {
  return server::footprint_of(required_text(view, "view-uuid"), required_text(view, "location"),
                              properties_of(view, "properties"));
}

Draft draft_of(const TableName& name, const std::optional<CatalogEntry>& base, const Json& view) {
  const std::string directory =
      text_property(properties_of(view, "properties"), iceberg::kMetadataPathProperty,
                    join_path(required_text(view, "location"), "metadata"));
  return {.name = name,
          .base = base,
          .path = next_metadata_path(directory, base, /*compressed=*/false),
          .json = dump_json(view),
          .footprint = view_footprint(view)};
}

Json::array_t view_updates_to_create(const Json& request, const std::string& location) {
  Json version = member_of(request, "view-version");
  if (version.is_object()) version["schema-id"] = -1;
  return {{{"action", "add-schema"}, {"schema", member_of(request, "schema")}},
          {{"action", "add-view-version"}, {"view-version", std::move(version)}},
          {{"action", "set-current-view-version"}, {"view-version-id", -1}},
          {{"action", "set-location"}, {"location", location}},
          {{"action", "set-properties"}, {"updates", member_of(request, "properties")}}};
}

Json after_commit(const Json& view, JsonMembers commit) {
  for (const Json& one : commit.optional<Json::array_t>("requirements").value_or(Json::array_t())) {
    if (const std::string type = required_text(one, "type"); type != "assert-view-uuid") {
      fail(ErrorKind::invalid, "there is no requirement \"{}\" of a view", type);
    }
    if (!equal_ignoring_case(required_text(one, "uuid"), required_text(view, "view-uuid"))) {
      refuse(kCommitFailed, "Requirement failed: view UUID does not match");
    }
  }
  return apply_view_updates(view, commit.required<Json::array_t>("updates"));
}

Response view_response(const Stored& stored) {
  return metadata_response(stored.entry.metadata_location, stored.json,
                           {{"config", Json::object()}});
}

}  // namespace

Response create_view(Call& call) {
  const TableName name{call.space(), required_text(call.body, "name")};
  const auto make = [&](size_t /*unused*/) {
    const std::string location = location_for_new(call, name, optional_text(call.body, "location"));
    return draft_of(name, std::nullopt, reading_request([&] {
                      return apply_view_updates(nullptr,
                                                view_updates_to_create(call.body, location));
                    }));
  };
  return view_response(commit_drafts(call, {name}, make).front());
}

Response register_view(Call& call) {
  return view_response(register_metadata(call, [](const auto& json, const auto& path) {
    return view_footprint(parse_view(json, path));
  }));
}

Response load_view(Call& call) {
  const Stored stored = load(call, call.name());
  parse_view(stored.json, stored.entry.metadata_location);
  return view_response(stored);
}

Response commit_view(Call& call) {
  const auto make = [&](size_t /*unused*/) {
    Stored stored = load(call, call.name());
    const Json view = parse_view(stored.json, stored.entry.metadata_location);
    const Json next =
        reading_request([&] { return after_commit(view, {call.body, "the commit"}); });
    return next == view ? unchanged(std::move(stored)) : draft_of(call.name(), stored.entry, next);
  };
  return view_response(commit_drafts(call, {call.name()}, make).front());
}

}  // namespace limno::server
