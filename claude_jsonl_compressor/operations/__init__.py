"""The use cases: the order of steps behind each command. The package root exports them."""
