from skyspeck.cli import main

main()
