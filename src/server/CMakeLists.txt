find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(OpenSSL REQUIRED)
find_path(EBBCACHE_TOML_INCLUDE toml++/toml.h DOC "toml++ (Debian: libtomlplusplus-dev)" REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

ebb_library(server ebb_cache ebb_s3 Boost::json OpenSSL::SSL)
target_include_directories(ebb_server SYSTEM PRIVATE ${EBBCACHE_TOML_INCLUDE})
# It runs once, and takes long to optimise.
set_source_files_properties(toml_file.cc PROPERTIES COMPILE_OPTIONS -O0)
ebb_embed(ebb_server kChartJs ${EBBCACHE_CHART_JS})
ebb_embed(ebb_server kDashboardHtml dashboard/index.html)
ebb_embed(ebb_server kDashboardCss dashboard/dashboard.css)
ebb_embed(ebb_server kDashboardJs dashboard/dashboard.js)
