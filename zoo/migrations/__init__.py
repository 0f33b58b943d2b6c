"""The only code that knows an older format.

Each kind of stored thing has a module here, with its `StoredFormat`. A reader passes what it has
read through `upgrade`, and from then on sees today's format alone. A writer records `version`.

To change a format, write a function in its module that puts the old value into the old data, and
list it under today's version, as a new key. The version then rises by itself. Never add to a list
that exists, since the files that were written after that version would miss the step.
"""
