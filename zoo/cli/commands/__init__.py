"""The commands. Each reads its arguments, calls a public function and prints the result."""
