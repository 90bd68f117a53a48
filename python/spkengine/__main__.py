from spkengine.cli import main

main()
