# Installs the program, and the static libraries with their headers, CMake package and .pc files.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ebbcache)
set(staging ${PROJECT_BINARY_DIR}/package)

# For each library's .pc file: its name, purpose, and what it needs.
set(pc_elastic ebbcache-elastic "An elastic cache in memory" "fmt" "-pthread")
set(pc_rocksdb ebbcache-rocksdb "An elastic block cache for RocksDB" "ebbcache-elastic rocksdb" "")
set(pc_ebbcache ebbcache "A read cache for S3"
    "ebbcache-elastic rocksdb libisal libcurl libcrypto pugixml" "-lboost_json")
# The files find the prefix from their own place, so `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

foreach(library IN LISTS ebb_libraries)
  set(parts ${ebb_${library}_folders} ${library})
  list(REMOVE_DUPLICATES parts)
  foreach(part IN LISTS parts)
    set_target_properties(ebb_${part} PROPERTIES EXPORT_NAME ${part} OUTPUT_NAME ebbcache_${part})
    install(TARGETS ebb_${part} EXPORT ebbcache_${library} COMPONENT library
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endforeach()
  install(EXPORT ebbcache_${library} NAMESPACE ebbcache:: DESTINATION ${package_dir}
          COMPONENT library)

  list(POP_FRONT pc_${library} pc_name pc_description pc_requires pc_other_libs)
  list(JOIN ebb_${library}_folders " -lebbcache_" pc_archives)
  if(EBBCACHE_SANITIZE)
    string(APPEND pc_other_libs " -fsanitize=${EBBCACHE_SANITIZE}")
  endif()
  configure_file(${CMAKE_CURRENT_LIST_DIR}/ebbcache.pc.in ${staging}/${pc_name}.pc @ONLY)
  install(FILES ${staging}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT library)
endforeach()

configure_file(${CMAKE_CURRENT_LIST_DIR}/ebbcache-config.cmake.in ${staging}/ebbcache-config.cmake
               @ONLY)
write_basic_package_version_file(${staging}/ebbcache-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${staging}/ebbcache-config.cmake ${staging}/ebbcache-config-version.cmake
              ${CMAKE_CURRENT_LIST_DIR}/find_dependencies.cmake
        DESTINATION ${package_dir} COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE COMPONENT library)

if(program IN_LIST ebb_components)
  install(TARGETS ebbcache COMPONENT program)
endif()
