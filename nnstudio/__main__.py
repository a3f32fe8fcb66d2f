from nnstudio.cli.main import main

main()
