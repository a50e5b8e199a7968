import os
import sys

if not __package__:  # run as `python DIRECTORY`, as from a checkout
    sys.path[0] = os.path.dirname(sys.path[0])

from cudaguard_build.cli import main

sys.exit(main())
