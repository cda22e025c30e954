#include "base/error.h"
#include "base/format.h"
#include "sql/statements/run.h"

namespace limno::sql {

Result run(const Context& context, const IndexStatement& statement) {
  Backend& backend = context.backend;
  const std::shared_ptr<TableFormat> table = backend.catalogs().open_table(statement.table);
  const bool shows = statement.name.starts_with("SHOW");
  // Showing changes nothing, so it is no service.
  const std::optional<MetadataTable> report =
      shows ? table->metadata_table("indexes", {})
            : table->run_service(statement.name, statement.arguments, backend.engine());
  if (!report) {
    fail(ErrorKind::unsupported, "{}: {} tables have no indexes", table->name(),
         table->format_name());
  }
  const std::vector<Row> rows = report->open()();
  if (shows) return backend.to_result(report->schema, rows);
  return {.message = formatted("{}: {}", table->name(), rows.at(0).at(0).bytes())};
}

}  // namespace limno::sql
