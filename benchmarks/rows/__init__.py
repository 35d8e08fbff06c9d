"""The rows of the speed table. Each is a function from `Options` to figures."""
