from kubeferry.cli.main import main

main()
