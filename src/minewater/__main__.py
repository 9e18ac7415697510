from minewater.cli import main

main()
