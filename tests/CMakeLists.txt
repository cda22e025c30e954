find_package(GTest REQUIRED)

# Optimising the tests' own code takes far longer than it saves.
string(REPLACE -O2 -O0 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# One program for each folder of unit/, named after the layer that it tests.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit
  ${CMAKE_CURRENT_SOURCE_DIR}/unit/*)
foreach(layer ${folders})
  file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.cc)
  if(NOT sources)
    continue()
  endif()
  add_executable(${layer}_test ${sources})
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${layer}_test PRIVATE limno_${layer} GTest::gmock GTest::gtest_main)
  # The SQL scripts take most of the time, so they run in shards, side by side.
  set(shards 1)
  if(layer STREQUAL sql)
    set(shards 4)
  endif()
  foreach(shard RANGE 1 ${shards})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${layer}.${shard} COMMAND ${layer}_test --gtest_brief=1
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${layer}.${shard} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
  endforeach()
endforeach()

# The SQL scripts read results as DuckDB gives them.
target_link_libraries(sql_test PRIVATE limno_duckdb)

# A sanitizer must be the first library that is loaded.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize)
  add_library(preloaded MODULE faults/faulty_disk.cc support/warm_start.cc)
  target_link_libraries(preloaded PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(preloaded PROPERTIES UNITY_BUILD OFF
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

add_executable(fuzz fuzz/targets.cc)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES fuzzer)
  # The few files that it needs of the upper layers take far less time than those layers do.
  file(GLOB parsers ${PROJECT_SOURCE_DIR}/src/sql/dialect/*.cc
    ${PROJECT_SOURCE_DIR}/src/sql/table_reference.cc ${PROJECT_SOURCE_DIR}/src/server/view_metadata.cc
    ${PROJECT_SOURCE_DIR}/src/server/metadata_rules.cc)
  target_sources(fuzz PRIVATE ${parsers})
  target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzz PRIVATE limno_ingest)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz PRIVATE fuzz/replay.cc)
  target_link_libraries(fuzz PRIVATE limno_sql limno_server)
endif()

add_library(duckdb_edges OBJECT concurrency/duckdb_edges.cc)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES sanitize=thread)
  target_sources(limno PRIVATE $<TARGET_OBJECTS:duckdb_edges>)
  target_link_options(limno PRIVATE
    "LINKER:--export-dynamic-symbol=_ZN6duckdb*,--export-dynamic-symbol=__tsan_default_*")
endif()
