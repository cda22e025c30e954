# `cmake --install` lays out a tree that can be moved, and that needs nothing of the environment:
# the libraries from there are copied to lib/limno.

include(CMakePackageConfigHelpers)

set(LIMNO_RUNTIME ${PROJECT_BINARY_DIR}/runtime)
set(LIMNO_BUNDLE ${LIMNO_ENV}/bin/python -I ${PROJECT_SOURCE_DIR}/scripts/bundle.py ${LIMNO_RUNTIME})

# Otherwise CMake pads their search paths with empty entries, which mean the working directory.
set_target_properties(limno limno_library PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${LIMNO_ENV}/lib)
set_target_properties(limno_library PROPERTIES EXPORT_NAME limno)
target_compile_features(limno_library INTERFACE cxx_std_20)
install(TARGETS limno RUNTIME DESTINATION bin)
install(TARGETS limno_library EXPORT limno LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/limno DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/limno)

install(EXPORT limno NAMESPACE limno:: FILE limno-config.cmake DESTINATION lib/cmake/limno)
write_basic_package_version_file(limno-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/limno-config-version.cmake DESTINATION lib/cmake/limno)

install(CODE "set(bundle [[${LIMNO_BUNDLE}]])")
install(CODE [[
  set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND ${bundle} $ORIGIN/../lib/limno/lib "${root}/bin/limno" "${root}/lib/liblimno.so")
]])
install(DIRECTORY ${LIMNO_RUNTIME}/ DESTINATION lib/limno USE_SOURCE_PERMISSIONS MESSAGE_NEVER)

function(limno_install_completions shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completions.${shell})
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:limno>]] completions ${shell}
    OUTPUT_FILE [[${script}]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name})
endfunction()

limno_install_completions(bash bash-completion/completions limno)
limno_install_completions(zsh zsh/site-functions _limno)
limno_install_completions(fish fish/vendor_completions.d limno.fish)
