import sys

from treegate.cli import main

sys.exit(main())
