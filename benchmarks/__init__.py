"""stream-nb beside its peers: run the modules `speed`, `quality` and `soak`."""
