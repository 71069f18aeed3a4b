# What "cmake --install" delivers, apart from the man pages. Each component is one Debian package.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/jumplabel)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(guides_dir ${CMAKE_INSTALL_DATADIR}/doc/libjumplabel)

install(TARGETS jumplabel EXPORT jumplabel-targets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT dev
  ARCHIVE COMPONENT dev)
if(TARGET jumplabel_archive)
  install(TARGETS jumplabel_archive ARCHIVE COMPONENT dev)
endif()
install(DIRECTORY include/jumplabel TYPE INCLUDE COMPONENT dev)
install(FILES linker/jumplabel.ld DESTINATION ${CMAKE_INSTALL_DATADIR}/jumplabel COMPONENT dev)

# The guides keep their places, so that the links between them work.
file(GLOB top_pages CONFIGURE_DEPENDS *.md)
install(FILES LICENSE ${top_pages} DESTINATION ${guides_dir} COMPONENT dev)
install(DIRECTORY docs DESTINATION ${guides_dir} COMPONENT dev PATTERN man EXCLUDE)
install(DIRECTORY examples DESTINATION ${guides_dir} COMPONENT dev OPTIONAL USE_SOURCE_PERMISSIONS
  PATTERN CMakeLists.txt EXCLUDE PATTERN run EXCLUDE) # those two need the source tree

if(JUMP_LABEL_TOOL)
  install(TARGETS jumplabelctl COMPONENT tool)
  install(FILES src/tool/jumplabelctl.bash RENAME jumplabelctl
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT tool)
endif()

write_basic_package_version_file(jumplabel-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT jumplabel-targets NAMESPACE jumplabel:: DESTINATION ${package_dir} COMPONENT dev)
install(FILES src/package/jumplabel-config.cmake
  ${PROJECT_BINARY_DIR}/jumplabel-config-version.cmake DESTINATION ${package_dir} COMPONENT dev)

# The paths are relative to the file, so that it survives --prefix and a moved tree.
file(RELATIVE_PATH pc_to_include
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(JUMP_LABEL_NO_PATCH)
  set(pc_definitions " -DJUMP_LABEL_NO_PATCH")
endif()
configure_file(src/package/jumplabel.pc.in jumplabel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/jumplabel.pc DESTINATION ${pkgconfig_dir} COMPONENT dev)

if(PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
endif()
