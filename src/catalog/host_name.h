#pragma once

#include <unistd.h>

#include <array>
#include <string>

namespace limno {

inline std::string host_name() {
  std::array<char, 128> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace limno
