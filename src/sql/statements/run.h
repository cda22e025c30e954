#pragma once

#include "sql/backend.h"
#include "sql/dialect/statement.h"

namespace limno::sql {

// Set to false, it lets VACUUM and remove_orphan_files take any retention.
constexpr std::string_view kRetentionCheck =
    "spark.databricks.delta.retentionDurationCheck.enabled";

// What a statement runs in.
struct Context {
  Backend& backend;
  Properties& settings;
};

inline Result run(const Context& context, const EngineStatement& statement) {
  return context.backend.execute(statement.sql);
}
Result run(const Context& context, const CreateTable& create);
Result run(const Context& context, const DropTable& drop);
Result run(const Context& context, const RenameTable& rename);
Result run(const Context& context, const AlterTable& alter);
Result run(const Context& context, const Insert& insert);
Result run(const Context& context, const CreateNamespace& create);
Result run(const Context& context, const DropNamespace& drop);
Result run(const Context& context, const Use& use);
Result run(const Context& context, const ShowNames& show);
Result run(const Context& context, const ShowProperties& show);
Result run(const Context& context, const ShowCreateTable& show);
Result run(const Context& context, const Describe& describe);
Result run(const Context& context, const Call& call);
Result run(const Context& context, const IndexStatement& statement);
Result run(const Context& context, const Vacuum& statement);
Result run(const Context& context, const Optimize& optimize);
Result run(const Context& context, const SetSetting& setting);
Result run(const Context& context, const CreateReference& create);
Result run(const Context& context, const DropReference& drop);
Result run(const Context& context, const UseReference& use);
Result run(const Context& context, const ListReferences& list);
Result run(const Context& context, const ShowLog& show);
Result run(const Context& context, const ShowDiff& show);
Result run(const Context& context, const MergeBranch& merge);

}  // namespace limno::sql
