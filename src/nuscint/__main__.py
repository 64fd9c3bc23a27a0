from nuscint.cli import main

main()
