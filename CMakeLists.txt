cmake_minimum_required(VERSION 4.0)
project(limno VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

# Sources are compiled a dozen at a time, which takes a third as long.
option(CMAKE_UNITY_BUILD "Compile several sources as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# It takes an included source for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# The folders of src/, in order: each sees the headers of those it USES, and of what they use.
limno_layer(base LINKS Threads::Threads)
limno_layer(storage USES base PRECOMPILED standard
  PRIVATE_LINKS limno_curl limno_crypto limno_aws limno_azure)
limno_layer(model USES storage LINKS Arrow::arrow_shared roaring::roaring
  PRIVATE_LINKS limno_highway)
limno_layer(codec USES model PRECOMPILED arrow
  LINKS Parquet::parquet_shared ArrowCompute::arrow_compute_shared ZLIB::ZLIB limno_json
    limno_orc)
limno_layer(keys USES codec PRECOMPILED arrow LINKS limno_xxhash)
limno_layer(iceberg USES keys PRECOMPILED standard)
limno_layer(delta USES keys PRECOMPILED standard PRIVATE_LINKS simdjson::simdjson)
limno_layer(hudi USES keys PRECOMPILED arrow PRIVATE_LINKS limno_crypto)
limno_layer(scan USES keys PRECOMPILED arrow)
limno_layer(write USES scan PRECOMPILED arrow)
limno_layer(catalog USES iceberg delta hudi write PRECOMPILED standard LINKS SQLite3::SQLite3
  PRIVATE_LINKS limno_postgres limno_thrift)
limno_layer(maintain USES catalog PRECOMPILED arrow)
limno_layer(convert USES maintain PRECOMPILED arrow)
limno_layer(ingest USES maintain PRECOMPILED arrow
  PRIVATE_LINKS simdjson::simdjson limno_iconv limno_kafka)
limno_layer(sql USES ingest PRECOMPILED duckdb PRIVATE_LINKS limno_duckdb)
limno_layer(api USES sql)
limno_layer(jobs USES api)
limno_layer(advise USES sql PRECOMPILED standard)
limno_layer(server USES catalog PRECOMPILED standard PRIVATE_LINKS limno_crypto)
limno_layer(cli USES jobs advise convert server PRECOMPILED standard
  PRIVATE_LINKS CLI11::CLI11 limno_libedit)
target_compile_definitions(limno_cli PRIVATE LIMNO_VERSION="${PROJECT_VERSION}")

add_executable(limno src/cli/main.cc)
target_link_libraries(limno PRIVATE limno_cli)

# lib/liblimno.so, whose users see include/ and nothing else.
add_library(limno_library SHARED $<TARGET_OBJECTS:limno_api>)
set_target_properties(limno_library PROPERTIES
  OUTPUT_NAME limno LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
target_include_directories(limno_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(limno_library PRIVATE limno_sql)
target_link_options(limno_library PRIVATE LINKER:--exclude-libs,ALL)

add_executable(append_and_scan examples/append_and_scan.cc)
target_link_libraries(append_and_scan PRIVATE limno_library)

include(cmake/Install.cmake)
add_subdirectory(python)
add_subdirectory(bench)

enable_testing()
add_subdirectory(tests)
