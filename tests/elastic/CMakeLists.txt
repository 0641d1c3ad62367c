ebb_test(elastic ebb_elastic)
