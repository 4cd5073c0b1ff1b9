"""The command line: arguments, progress and exit status, as a thin layer on `burnish.api`."""
