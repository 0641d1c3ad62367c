ebb_test(base ebb_base)
