"""The only code of the runner that is visible inside the jail."""
