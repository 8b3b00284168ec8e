from autoeg_cli.main import main

main()
