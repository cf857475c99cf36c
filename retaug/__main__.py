from retaug.cli import main

main()
