from spanflow.cli.app import main

main()
