format_version: 1
models: {}
