# How every folder becomes a target.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

function(ebb_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                         -fno-semantic-interposition $<$<BOOL:${EBBCACHE_WERROR}>:-Werror>)
  # In a unity build, g++ takes each source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(EBBCACHE_SANITIZE)
    # The vptr check opens a pipe, and so reports errors in tests that use up the descriptors.
    target_compile_options(${target} PRIVATE -fsanitize=${EBBCACHE_SANITIZE} -fno-sanitize=vptr
                           -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${EBBCACHE_SANITIZE})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL EXECUTABLE)
      target_compile_definitions(${target} PRIVATE EBBCACHE_SANITIZED)
      target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/sanitizer_defaults.cc)
    endif()
  endif()
endfunction()

# ebb_library(NAME LIBRARY...): the static library ebb_NAME, from this folder's sources.
function(ebb_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(ebb_${name} STATIC ${sources})
  ebb_configure(ebb_${name})
  target_compile_features(ebb_${name} PUBLIC cxx_std_20)
  target_include_directories(ebb_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(ebb_${name} PUBLIC ${ARGN})
endfunction()

# ebb_test(NAME LIBRARY...): the program NAME_test, from this folder's sources.
function(ebb_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  ebb_configure(${name}_test)
  target_compile_options(${name}_test PRIVATE -O0)  # Tests take longer to compile than to run.
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 300 ENVIRONMENT AWS_EC2_METADATA_DISABLED=true)
endfunction()

# ebb_benchmark(NAME SOURCE LIBRARY...): a program that is built only when asked for.
function(ebb_benchmark name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  ebb_configure(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endfunction()

# Adds each folder below `parent` that has a CMakeLists.txt.
function(ebb_add_subfolders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
