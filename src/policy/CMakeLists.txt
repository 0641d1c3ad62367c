ebb_library(policy ebb_base)
# Lets rounding compile to one instruction.
target_compile_options(ebb_policy PRIVATE -fno-math-errno)
