import sys

from bc_policy.cli import main

sys.exit(main())
