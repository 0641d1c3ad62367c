# Text files that become part of a program.
include_guard(GLOBAL)

find_file(EBBCACHE_CHART_JS NAMES chart.min.js PATHS /usr/share/javascript/chart.js
          /usr/share/nodejs/chart.js/dist DOC "Chart.js 3 or later (Debian: libjs-chart.js)" REQUIRED)

# ebb_embed(TARGET NAME FILE): lets TARGET's sources include <embedded/NAME.h>, which defines the
# std::string_view ebbcache::embedded::NAME with FILE's text. Targets that embed the same file under
# the same name share one copy.
function(ebb_embed target name file)
  get_filename_component(file "${file}" ABSOLUTE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/generated")
  file(CONFIGURE OUTPUT "${folder}/embedded/${name}.h" @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace ebbcache::embedded {
inline constexpr char @name@Text[] = R"ebb_embed(@text@)ebb_embed";
inline constexpr std::string_view @name@(@name@Text, sizeof(@name@Text) - 1);
}
]])
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
endfunction()
