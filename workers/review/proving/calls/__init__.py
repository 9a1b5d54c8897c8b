"""Calling changed Python functions in both versions, with the same arguments."""
