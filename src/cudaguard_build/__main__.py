import gc
import os
import sys

if not __package__:  # run as `python DIRECTORY`, as from a checkout
    sys.path[0] = os.path.dirname(sys.path[0])

from cudaguard_build.cli import main

gc.set_threshold(200_000)  # as the `cudaguard` script does
sys.exit(main())
