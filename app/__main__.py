"""`python -m dagrep`."""

from dagrep.cli import main

if __name__ == "__main__":
    main()
