pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
find_library(EBBCACHE_LIBCSV csv DOC "libcsv (Debian: libcsv-dev)" REQUIRED)
ebb_library(trace ebb_base PkgConfig::archive ${EBBCACHE_LIBCSV})
