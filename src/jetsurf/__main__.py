from jetsurf.cli import main

main()
