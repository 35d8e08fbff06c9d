"""`python -m stream_nb` is the `stream-nb` command."""

from stream_nb.cli.main import main

if __name__ == "__main__":
    main()
