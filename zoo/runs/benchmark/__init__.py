"""Methods compared on tasks: a suite or a `zoo train` of several, its jobs, and its tables."""
