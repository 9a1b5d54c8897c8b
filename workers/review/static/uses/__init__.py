"""Uses of a name, a module or a parameter that is not there."""
