find_package(fmt REQUIRED)
ebb_library(base fmt::fmt Threads::Threads)
