#include "sql/errors.h"

#include "base/format.h"
#include "base/text.h"
#include "sql/engine/duck.h"
#include "sql/table_reference.h"

namespace limno::sql {
namespace {

using duckdb::ExceptionType;

constexpr const char* kKindKey = "limno_kind";
// Kept apart from DuckDB's own message, to which it adds the text of the query.
constexpr const char* kMessageKey = "limno_message";

ErrorKind kind_of(ExceptionType type) {
  switch (type) {
    case ExceptionType::CATALOG:
      return ErrorKind::not_found;
    case ExceptionType::NOT_IMPLEMENTED:
    case ExceptionType::MISSING_EXTENSION:
      return ErrorKind::unsupported;
    case ExceptionType::IO:
    case ExceptionType::PERMISSION:
      return ErrorKind::io;
    case ExceptionType::OUT_OF_MEMORY:
      return ErrorKind::out_of_memory;
    case ExceptionType::INTERRUPT:
      return ErrorKind::cancelled;
    case ExceptionType::INTERNAL:
    case ExceptionType::FATAL:
      return ErrorKind::internal;
    default:
      return ErrorKind::invalid;
  }
}

// Some of DuckDB's messages give advice that does not hold here.
std::string reworded(const std::string& message) {
  if (message == "Catalog type does not support time travel") {
    return "AT (...) is not supported: write VERSION AS OF or TIMESTAMP AS OF";
  }
  const size_t advice = message.find("\n\nPlease try installing and loading");
  if (advice == std::string::npos) return reveal_hidden_names(message);
  const std::string_view cause = std::string_view(message).substr(0, advice);
  std::string_view instead;
  if (cause.ends_with("the delta extension.")) instead = " Write FROM delta.`/its/path`.";
  if (cause.ends_with("the iceberg extension.")) instead = " Write FROM iceberg.`/its/path`.";
  if (cause.ends_with("the httpfs extension.")) instead = " Storage is set up in limno.toml.";
  return formatted("{} limno does not load DuckDB's extensions.{}", cause, instead);
}

}  // namespace

void raise(const duckdb::ErrorData& error) {
  const auto& details = error.ExtraInfo();
  if (const auto kind = details.find(kKindKey); kind != details.end()) {
    throw Error(static_cast<ErrorKind>(std::stoi(kind->second)),
                from_hex(details.at(kMessageKey)).value_or(error.RawMessage()));
  }
  const ErrorKind kind = kind_of(error.Type());
  throw Error(kind, kind == ErrorKind::cancelled ? "cancelled" : reworded(error.RawMessage()));
}

void raise(const std::exception& error) {
  raise(duckdb::ErrorData(error));
}

void throw_into_duckdb(const Error& error) {
  // DuckDB carries these as JSON, which a message that quotes damaged bytes would break.
  const std::string message = error.what();
  throw duckdb::Exception(
      {{kKindKey, std::to_string(static_cast<int>(error.kind()))}, {kMessageKey, to_hex(message)}},
      ExceptionType::INVALID_INPUT, is_valid_utf8(message) ? message : "limno failed");
}

}  // namespace limno::sql
