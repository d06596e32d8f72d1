from ebbtrace.cli import main

main()
