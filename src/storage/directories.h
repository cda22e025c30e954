#pragma once

#include <string>
#include <string_view>

// Only a local disk has directories that exist without objects. Elsewhere these do nothing.
namespace limno {

bool is_local(std::string_view path);

// Makes the directory and those above it.
void make_directory(const std::string& path);
// The name of the file at `path` then outlasts a power cut.
void sync_name(const std::string& path);
// Removes the directories that hold no file, from the deepest up to `path` itself.
void remove_empty_directories(const std::string& path) noexcept;

}  // namespace limno
