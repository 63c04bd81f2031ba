"""`python -m gpuring` is the gpuring command."""

from ._tool import main

if __name__ == "__main__":
    main()
