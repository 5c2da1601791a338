from depthcal.cli import main

main()
