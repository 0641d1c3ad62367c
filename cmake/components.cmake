# Which parts are built. Sets ebb_libraries and ebb_folders.

include(${CMAKE_CURRENT_LIST_DIR}/find_dependencies.cmake)

# The folders that each component adds to elastic, those that use others first.
set(ebb_elastic_folders elastic policy base)
set(ebb_rocksdb_folders rocksdb)
set(ebb_ebbcache_folders cache store parquet s3)
set(ebb_program_folders cli server sim trace)

set(ebb_components elastic ${EBBCACHE_COMPONENTS})
if(NOT EBBCACHE_COMPONENTS)
  # Inside another project, a library whose dependencies are absent is left out.
  foreach(component rocksdb ebbcache)
    set(missing "")
    if(NOT PROJECT_IS_TOP_LEVEL)
      ebbcache_find_dependencies(${component} missing)
    endif()
    if(missing)
      message(STATUS "Leaving out ebbcache::${component}, which needs ${missing}")
    else()
      list(APPEND ebb_components ${component})
    endif()
  endforeach()
  if(PROJECT_IS_TOP_LEVEL)
    list(APPEND ebb_components program)
  endif()
elseif(program IN_LIST ebb_components)
  list(APPEND ebb_components ebbcache)
endif()
list(REMOVE_DUPLICATES ebb_components)

set(ebb_folders "")
foreach(component IN LISTS ebb_components)
  if(NOT DEFINED ebb_${component}_folders)
    message(FATAL_ERROR "EBBCACHE_COMPONENTS has no ${component}: "
                        "choose from elastic, rocksdb, ebbcache and program")
  endif()
  list(APPEND ebb_folders ${ebb_${component}_folders})
endforeach()
set(ebb_libraries ${ebb_components})
list(REMOVE_ITEM ebb_libraries program)

# Gives each library the name that it has once installed.
function(ebb_name_libraries)
  if(ebbcache IN_LIST ebb_libraries)
    add_library(ebb_ebbcache INTERFACE)
    target_link_libraries(ebb_ebbcache INTERFACE ebb_cache ebb_s3 ebb_elastic)
  endif()
  foreach(library IN LISTS ebb_libraries)
    add_library(ebbcache::${library} ALIAS ebb_${library})
  endforeach()
endfunction()
