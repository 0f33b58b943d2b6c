"""Memory that the processes of one command share on a machine, and how much of it is free."""
