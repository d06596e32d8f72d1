from ebbtrace.cli.main import main

main()
