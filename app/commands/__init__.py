"""The subcommands of `fewpair`. Each imports what is heavy only when it runs."""
