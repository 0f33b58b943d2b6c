"""How cases get their answers: in batches, here or on workers, and none of them twice."""
