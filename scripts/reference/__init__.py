"""MkDocs hooks that write the manual's reference from the code, at each build."""
