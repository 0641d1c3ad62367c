ebb_test(trace ebb_trace)
