"""One function for each command. Its signature declares the command's options: see `options`.

The command line imports every module here, so each function imports its own work, which keeps `--help` quick.
"""
