# The compiler, linker and libraries of the environment that scripts/env.sh installs. Programs find
# those libraries by themselves, so nothing has to be activated.

set(LIMNO_TOOLS $ENV{LIMNO_TOOLS})
if(NOT LIMNO_TOOLS)
  set(LIMNO_TOOLS $ENV{HOME}/.cache/limno-dev)
endif()
set(LIMNO_ENV ${LIMNO_TOOLS}/env)

cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
set(CMAKE_CXX_COMPILER ${LIMNO_ENV}/bin/${processor}-conda-linux-gnu-g++)
if(LIMNO_CLANG)
  set(target ${processor}-conda-linux-gnu)
  set(CMAKE_CXX_COMPILER ${LIMNO_ENV}/bin/clang)
  set(CMAKE_CXX_FLAGS_INIT
    "--driver-mode=g++ --no-default-config --target=${target} --sysroot=${LIMNO_ENV}/${target}/sysroot")
  set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LIMNO_CLANG)
endif()
set(CMAKE_MAKE_PROGRAM ${LIMNO_ENV}/bin/ninja CACHE FILEPATH "")
set(CMAKE_PREFIX_PATH ${LIMNO_ENV})
set(CMAKE_BUILD_RPATH ${LIMNO_ENV}/lib)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${LIMNO_ENV}/bin -fuse-ld=mold -Wl,--as-needed")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
set(LIMNO_DUCKDB_SOURCE ${LIMNO_TOOLS}/duckdb CACHE PATH "")

# Paths are hashed relative to the checkout, so that a fresh clone reuses the cache.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH checkout)
set(CMAKE_CXX_COMPILER_LAUNCHER ${LIMNO_ENV}/bin/ccache
  cache_dir=${LIMNO_TOOLS}/ccache max_size=8G base_dir=${checkout} hash_dir=false
  pch_external_checksum=true
  sloppiness=pch_defines,time_macros,include_file_mtime,include_file_ctime)
