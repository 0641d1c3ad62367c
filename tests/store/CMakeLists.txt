ebb_test(store ebb_store)
