from truepage.cli.main import run

run()
