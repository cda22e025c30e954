#pragma once

#include <string>
#include <vector>

#include "catalog/catalogs.h"
#include "model/query_engine.h"

// Shows a table, or a directory of Parquet files, in another format: makes that mirror, or brings
// it up to date.
namespace limno::convert {

struct Request {
  // The owner, or any of its mirrors.
  TableAddress table;
  std::string format;
  // The mirror then becomes the owner, and the owner a mirror.
  bool takes_ownership = false;
  bool dry_run = false;
};

// What was done or, in a dry run, would be. Counts are of the owner's files unless they say so.
struct Outcome {
  struct Rewrite {
    std::string path;
    std::string reason;
  };

  std::string location;  // the mirror's
  bool was_owner = false;
  bool commits = false;
  bool names_former_owner = false;  // whether the request did, by its name in a catalog

  int64_t shared = 0;
  int64_t copied = 0;
  int64_t masked = 0;  // whose masks are new or changed
  std::vector<Rewrite> rewritten;
  int64_t unchanged = 0;
  int64_t removed = 0;  // of the mirror's

  int64_t rows = 0;
  int64_t checked_rows = 0;  // read from both tables, to the same checksums
  // What the owner has and the mirror lacks, such as "the partition field bucket[8](id)".
  std::vector<std::string> left_out;
};

Outcome convert(const Runtime& runtime, QueryEngine& engine, const Catalogs& catalogs,
                const Request& request);

// Lines for people.
std::string describe(const Request& request, const Outcome& outcome);

}  // namespace limno::convert
