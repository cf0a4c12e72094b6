"""`python -m imminent` is the `imminent` command."""

from imminent._command_line import main

if __name__ == "__main__":
    main()
