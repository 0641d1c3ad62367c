find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
ebb_library(s3 ebb_base Boost::json CURL::libcurl OpenSSL::Crypto pugixml::pugixml PkgConfig::isal)
# OpenSSL 3's newer digest interface allocates each time that a context is copied or reset.
target_compile_definitions(ebb_s3 PRIVATE OPENSSL_API_COMPAT=10101)
