import sys

from xgnn.cli import main

sys.exit(main())
