from hiergen.cli import main

main()
