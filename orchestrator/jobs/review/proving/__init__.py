"""`--prove`: the base and the change, each in a private tree and a sandbox."""
