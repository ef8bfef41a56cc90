from citemap_sync.cli.main import main

main()
