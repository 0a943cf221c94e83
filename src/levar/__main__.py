"""`python -m levar` is the `levar` command."""

from levar.cli import main

if __name__ == "__main__":
    main()
