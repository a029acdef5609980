from dsh_switchboard.entrypoints.cli import main

main()
