from nesy.cli import main

main()
