"""The `kubeferry` command. It parses arguments, calls `kubeferry.fleet`, and prints.

`commands/` has the verbs, `reports/` prints the longer reports, `launcher/` starts the
long-running processes, and `demo/` runs the worked example.
"""
