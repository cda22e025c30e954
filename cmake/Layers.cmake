# One static library for each folder of src/.
#
# src/ itself is on no include path. A layer's headers are reached through a link in the build tree
# that only its users are given, so an include that goes against the order does not compile.

set(LIMNO_PRECOMPILED_standard <algorithm> <chrono> <filesystem> <format> <functional> <map>
  <memory> <mutex> <optional> <ranges> <set> <span> <unordered_map> <variant> <vector>)
set(LIMNO_PRECOMPILED_arrow <arrow/api.h> ${LIMNO_PRECOMPILED_standard})
set(LIMNO_PRECOMPILED_duckdb <duckdb.hpp> ${LIMNO_PRECOMPILED_standard})

# Leaves a link that is right, since tests or linters may be reading through it.
function(limno_link target link)
  set(found "")
  if(IS_SYMLINK ${link})
    file(READ_SYMLINK ${link} found)
  endif()
  if(NOT found STREQUAL target)
    file(CREATE_LINK ${target} ${link} SYMBOLIC)
  endif()
endfunction()

function(limno_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PRECOMPILED" "USES;LINKS;PRIVATE_LINKS")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(REMOVE_ITEM sources ${folder}/main.cc)
  add_library(limno_${name} STATIC ${sources})
  foreach(source ${sources})
    # A file's macros and using-directives must not reach the files compiled with it.
    file(STRINGS ${source} leaks REGEX "^(#define|using namespace [a-z_]+;)" LIMIT_COUNT 1)
    if(leaks)
      set_property(SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()

  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  limno_link(${folder} ${view}/${name})
  target_include_directories(limno_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)

  list(TRANSFORM arg_USES PREPEND limno_)
  # Private ones first: DuckDB's own Thrift headers must hide the environment's.
  target_link_libraries(limno_${name} PRIVATE ${arg_PRIVATE_LINKS} PUBLIC ${arg_USES} ${arg_LINKS})
  if(arg_PRECOMPILED)
    target_precompile_headers(limno_${name} PRIVATE ${LIMNO_PRECOMPILED_${arg_PRECOMPILED}})
    # No two compilations of a header give the same bytes, so ccache is told what went into it.
    file(GLOB packages RELATIVE ${LIMNO_ENV} ${LIMNO_ENV}/conda-meta/*.json)
    list(FILTER packages INCLUDE REGEX "arrow|duckdb|gcc|gxx|stdcxx|sysroot|kernel-headers")
    string(SHA256 sum "${LIMNO_PRECOMPILED_${arg_PRECOMPILED}};${packages}")
    file(CONFIGURE OUTPUT CMakeFiles/limno_${name}.dir/cmake_pch.hxx.gch.sum CONTENT ${sum})
  endif()
endfunction()
