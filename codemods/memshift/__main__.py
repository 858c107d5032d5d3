"""`python -m memshift`."""

import sys

from memshift.app.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
