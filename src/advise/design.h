#pragma once

#include <string>
#include <vector>

#include "advise/workload.h"

// The table that suits a workload, once its format and write mode are settled.
namespace limno::advise {

// What a reason rests on. Measurements are never reasons.
enum class Basis : uint8_t { rule_of_thumb, documented, given };

struct Reason {
  Basis basis = Basis::rule_of_thumb;
  std::string text;
};

struct Decision {
  std::string choice;
  std::vector<Reason> reasons;
};

struct Variant {
  std::string format;
  Mode mode = Mode::copy_on_write;
  bool is_iceberg_3 = false;
};

struct Design {
  TableDefinition definition;
  Decision index;
  Decision layout;
  std::vector<std::string> zorder;  // columns that only upkeep can order the rows by
  std::vector<std::string> notes;
};

// Whether some column is one that only Iceberg's version 3 stores as it is.
bool needs_iceberg_3(const Schema& schema);

// A design that limno has created a table from.
struct Trial {
  Design design;
  TableAddress table;   // empty of rows, in the scratch folder
  std::string refusal;  // why there is none, if there is none
};
Trial try_designs(Scratch& scratch, const Workload& workload, const Variant& variant);

}  // namespace limno::advise
