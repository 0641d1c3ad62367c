pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET rocksdb)
ebb_library(rocksdb ebb_elastic PkgConfig::rocksdb)
