from nephrisk.cli import main

main()
