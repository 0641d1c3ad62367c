pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET GLOBAL rocksdb)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET GLOBAL libisal)
ebb_library(store ebb_base PkgConfig::ROCKSDB PkgConfig::ISAL)
