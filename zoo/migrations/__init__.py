"""The only code that knows an older format.

Each kind of stored thing has a module here, with its `StoredFormat`. A reader passes what it has
read through `upgrade`, and from then on sees today's format alone. A writer records `version`.

To change a format, write a function in its module that puts the old value into the old data, and
list it under the version that the last release wrote. The version then rises by itself.

A file that already has today's version takes no step. If such a file needs the step, as a shipped
model in `zoo/weights/` may, list it under today's version instead.
"""
