#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "iceberg/metadata.h"

// Malformed JSON is a `corrupt` error, and a feature that limno lacks an `unsupported` one; both
// name `source`.
namespace limno::iceberg {

// Format versions 1 to 3.
TableMetadata parse_metadata(std::string_view json, std::string_view source);
// For a catalog, which reads no rows: encryption is let through, and so are the types that
// read_carried_schema() takes. metadata_to_json() writes them back.
TableMetadata parse_carried_metadata(std::string_view json, std::string_view source);
std::string metadata_to_json(const TableMetadata& metadata);

// As the header of a manifest has them under "schema" and "partition-spec".
SchemaVersion parse_schema(std::string_view json, std::string_view source);
std::string schema_to_json(const Schema& schema, int32_t schema_id);
std::string partition_fields_to_json(const PartitionSpec& spec);

}  // namespace limno::iceberg
