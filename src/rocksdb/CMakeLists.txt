pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET GLOBAL rocksdb)
ebb_library(rocksdb ebb_elastic PkgConfig::ROCKSDB)
