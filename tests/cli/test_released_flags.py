import typer

from spanflow.cli.app import build_app
from tests.conftest import ROOT


def test_the_first_releases_commands_keep_their_flags():
    commands = typer.main.get_command(build_app()).commands
    for name, *flags in map(str.split, (ROOT / "tests/fixtures/flags-0.1.txt").read_text().splitlines()):
        assert set(flags) <= {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}, name
