#include "advise/engines.h"

namespace limno::advise {
namespace {

constexpr Support kAll;
constexpr Support kNoIceberg{Access::none, "documents no support for Iceberg"};
constexpr Support kNoDelta{Access::none, "documents no support for Delta"};
constexpr Support kNoHudi{Access::none, "documents no support for Hudi"};
constexpr Support kNoVersion3{Access::none, "is not relied on for Iceberg version 3"};
constexpr Support kNoVectors{Access::none, "documents no support for Delta's deletion vectors"};
constexpr Support kOnlyDeleteFiles{Access::append,
                                   "changes Iceberg rows only by writing delete files"};
constexpr Support kReadsDelta{Access::read, "only reads Delta"};
constexpr Support kReadsHudi{Access::read, "only reads Hudi"};
constexpr Support kAppendsToDelta{Access::append, "only appends to Delta"};
constexpr Support kReadsForeignIceberg{Access::read,
                                       "only reads Iceberg tables that it does not manage"};

constexpr std::array kEngines{
    Engine{"limno", "limno", {kAll, kAll, kAll, kAll, kAll, kAll, kAll}, true},
    Engine{"spark", "Spark", {kAll, kAll, kAll, kAll, kAll, kAll, kAll}, true},
    Engine{"flink",
           "Flink",
           {kOnlyDeleteFiles, kAll, kNoVersion3, kAppendsToDelta, kNoVectors, kAll, kAll}},
    Engine{"trino",
           "Trino",
           {kOnlyDeleteFiles, kAll, kNoVersion3, kAll, kAll, kReadsHudi,
            Support{Access::none, "reads only Hudi's base files, and so misses changes in logs"}}},
    Engine{"athena",
           "Athena",
           {kOnlyDeleteFiles, kAll, kNoVersion3, kReadsDelta, kNoVectors, kReadsHudi, kReadsHudi}},
    Engine{
        "snowflake", "Snowflake", {kAll, kAll, kAll, kReadsDelta, kReadsDelta, kNoHudi, kNoHudi}},
    Engine{"databricks",
           "Databricks",
           {kReadsForeignIceberg,
            Support{Access::none, "does not read the delete files of Iceberg version 2"},
            kReadsForeignIceberg, kAll, kAll, kNoHudi, kNoHudi},
           true},
    Engine{"duckdb",
           "DuckDB",
           {kOnlyDeleteFiles, kAll, kAll, kAppendsToDelta,
            Support{Access::read, "only reads Delta tables that have deletion vectors"}, kNoHudi,
            kNoHudi}},
    Engine{
        "pyiceberg", "PyIceberg", {kAll, kAll, kNoVersion3, kNoDelta, kNoDelta, kNoHudi, kNoHudi}},
    Engine{"deltalake",
           "deltalake",
           {kNoIceberg, kNoIceberg, kNoIceberg, kAll, kNoVectors, kNoHudi, kNoHudi}},
};

}  // namespace

std::span<const Engine> engines() {
  return kEngines;
}

}  // namespace limno::advise
