"""The service and the command. Only `fewpair train` and a job's child process load torch."""

from importlib.metadata import version

VERSION = version("fewpair")
