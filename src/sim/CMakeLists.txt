find_package(Boost 1.81 REQUIRED COMPONENTS json)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

ebb_library(sim ebb_policy ebb_trace Boost::json)
ebb_embed(ebb_sim kChartJs ${EBBCACHE_CHART_JS})
ebb_embed(ebb_sim kReportPage report.html)
