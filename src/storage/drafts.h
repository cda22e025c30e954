#pragma once

#include <string>
#include <string_view>

// A draft is a file under a hidden name, which is to be given its real one once it is whole. A
// writer that is killed leaves it behind.
namespace limno {

std::string new_draft_path(std::string_view directory);
// For an object that only tries a bucket's conditions. `prefix` is empty, or ends with a slash.
std::string new_probe_key(std::string_view prefix);
// Either of those.
bool is_draft(std::string_view path);

}  // namespace limno
