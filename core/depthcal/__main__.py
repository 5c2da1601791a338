"""`python -m depthcal`."""

from depthcal.cli import main

main()
