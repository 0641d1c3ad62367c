find_package(CLI11 REQUIRED)

# Each NAME_command.cc defines the subcommand `Command NameCommand()`.
file(GLOB command_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_command.cc)
foreach(file ${command_files})
  string(REGEX MATCH "^(.)(.*)_command" _ ${file})
  string(TOUPPER ${CMAKE_MATCH_1} initial)
  string(APPEND declarations "Command ${initial}${CMAKE_MATCH_2}Command();\n")
  string(APPEND calls "${initial}${CMAKE_MATCH_2}Command(), ")
endforeach()
configure_file(commands.h.in generated/cli/commands.h)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ebbcache ${sources})
ebb_configure(ebbcache)
target_include_directories(ebbcache PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_source_files_properties(main.cc man_command.cc PROPERTIES COMPILE_DEFINITIONS
                            EBBCACHE_VERSION="${PROJECT_VERSION}")
# It runs once, and takes longest to compile.
set_source_files_properties(flags_parse.cc PROPERTIES COMPILE_OPTIONS -O0)
set_target_properties(ebbcache PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(ebbcache PRIVATE CLI11::CLI11)
foreach(folder base policy trace s3 cache sim server)
  target_link_libraries(ebbcache PRIVATE $<TARGET_NAME_IF_EXISTS:ebb_${folder}>)
endforeach()
