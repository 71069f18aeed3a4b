# The three packages that "cpack -G DEB" makes, one of each component of the install.
set(CPACK_PACKAGE_CONTACT "The libjumplabel project <packages@libjumplabel.invalid>"
  CACHE STRING "The maintainer of the packages")
set(CPACK_DEBIAN_PACKAGE_RELEASE 1 CACHE STRING "The Debian revision of the packages")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME libjumplabel)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian-docs.cmake)

set(about "A branch on a static key is one NOP while it is dormant. Changing the key
rewrites that instruction in the running process. Feature flags, debug
statements and tracepoints are built on that.
")

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME libjumplabel0)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS "jumplabelctl, libunwind8")
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "${about}\nThis package has the shared library.")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
file(WRITE ${PROJECT_BINARY_DIR}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)

set(CPACK_DEBIAN_DEV_PACKAGE_NAME libjumplabel-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libc6-dev | libc-dev")
set(CPACK_DEBIAN_DEV_PACKAGE_SUGGESTS jumplabelctl)
set(CPACK_DEBIAN_DEV_DESCRIPTION
  "${about}\nThis package has the headers, the static library, the manual and the examples.")
if(BUILD_SHARED_LIBS)
  string(APPEND CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
    ", libjumplabel0 (= ${PROJECT_VERSION}-${CPACK_DEBIAN_PACKAGE_RELEASE})")
endif()

set(CPACK_DEBIAN_TOOL_PACKAGE_NAME jumplabelctl)
set(CPACK_DEBIAN_TOOL_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_TOOL_PACKAGE_SUGGESTS libjumplabel-dev) # for the guides
set(CPACK_DEBIAN_TOOL_DESCRIPTION
  "${about}\nThis package has the tool that sets the flags of a running service.")

include(CPack)
