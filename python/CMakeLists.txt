# The Python package. `limno_python` leaves it, ready to import, in python/limno of the build.

file(GLOB sources CONFIGURE_DEPENDS src/*.cc)
file(GLOB nanobind ${LIMNO_ENV}/lib/python3.??/site-packages/nanobind)
set_property(SOURCE ${nanobind}/src/nb_combined.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB environment_headers ${LIMNO_ENV}/include/python3.??)

# limno._native, for the Python whose headers are given. It holds the command too, so that a wheel
# needs one copy of the engine.
function(limno_python_module target headers folder suffix)
  add_library(${target} MODULE EXCLUDE_FROM_ALL ${sources} ${nanobind}/src/nb_combined.cpp)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX ${suffix}
    LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET hidden)
  target_include_directories(${target} SYSTEM PRIVATE
    ${headers} ${nanobind}/include ${nanobind}/ext/robin_map/include)
  # With a domain, it shares no state with other nanobind modules, whose C++ library is another.
  target_compile_definitions(${target} PRIVATE NB_DOMAIN=limno NB_COMPACT_ASSERTIONS ${ARGN}
    LIMNO_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -fno-strict-aliasing)
  target_link_libraries(${target} PRIVATE limno_cli)
  target_link_options(${target} PRIVATE -fuse-ld=mold -B${LIMNO_ENV}/bin
    LINKER:--as-needed,--exclude-libs,ALL,--strip-all)
  # Even here it needs libraries of its own: those of the environment have the names of PyArrow's.
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${LIMNO_BUNDLE} $ORIGIN/_runtime/lib $<TARGET_FILE:${target}>)
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/scripts/bundle.py)
endfunction()

set(package ${CMAKE_CURRENT_BINARY_DIR}/limno)
limno_python_module(limno_python ${environment_headers} ${package} .abi3.so
  Py_LIMITED_API=0x030C0000)

# The stable ABI that nanobind needs begins with Python 3.12.
set(LIMNO_PYTHON311_HEADERS "" CACHE PATH "Python 3.11's headers, for a wheel of its own")
if(LIMNO_PYTHON311_HEADERS)
  limno_python_module(limno_python311 ${LIMNO_PYTHON311_HEADERS} ${CMAKE_CURRENT_BINARY_DIR}/3.11 .so)
endif()

file(MAKE_DIRECTORY ${package})
limno_link(${LIMNO_RUNTIME} ${package}/_runtime)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/limno limno/*)
foreach(entry ${entries})
  limno_link(${CMAKE_CURRENT_SOURCE_DIR}/limno/${entry} ${package}/${entry})
endforeach()
