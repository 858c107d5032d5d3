cmake_minimum_required(VERSION 3.21)
project(memshift VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Aligned and GPU-shared heaps for code that memshift has rewritten")

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(MEMSHIFT_DEFAULT_PROVIDER auto CACHE STRING "The provider unless a call or MEMSHIFT_PROVIDER names one")
set(memshift_providers auto host cuda-host cuda-managed opencl opencl-usm opencl-buffers openmp hip custom)
set_property(CACHE MEMSHIFT_DEFAULT_PROVIDER PROPERTY STRINGS ${memshift_providers})
if(NOT MEMSHIFT_DEFAULT_PROVIDER IN_LIST memshift_providers)
  message(FATAL_ERROR "MEMSHIFT_DEFAULT_PROVIDER must be one of: ${memshift_providers}")
endif()
option(MEMSHIFT_INSTALL "Install the library, its header and its package files" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_library(memshift src/memshift.c)
add_library(memshift::memshift ALIAS memshift)
set_target_properties(memshift PROPERTIES
  C_STANDARD 11
  DEFINE_SYMBOL MEMSHIFT_SHARED
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(memshift PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(memshift PRIVATE MEMSHIFT_DEFAULT_PROVIDER="${MEMSHIFT_DEFAULT_PROVIDER}")
target_link_libraries(memshift PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

if(MEMSHIFT_INSTALL)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/memshift)
  install(TARGETS memshift EXPORT memshift-targets)
  install(FILES include/memshift.h TYPE INCLUDE)
  install(EXPORT memshift-targets NAMESPACE memshift:: DESTINATION ${package_folder})
  write_basic_package_version_file(memshift-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/memshift-config.cmake ${PROJECT_BINARY_DIR}/memshift-config-version.cmake
          DESTINATION ${package_folder})

  # Relative to the file itself, so that `cmake --install --prefix` and a moved tree both work.
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  if(NOT WIN32)
    set(system_libraries " -pthread -ldl") # which a static library cannot name itself
  endif()
  configure_file(cmake/memshift.pc.in memshift.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/memshift.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
