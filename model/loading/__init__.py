"""From a file of any released format to an archive in the present one."""
