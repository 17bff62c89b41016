from adpcm_nn.cli.main import run

run()
