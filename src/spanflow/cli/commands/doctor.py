"""`spanflow doctor`."""

import logging

import typer

from spanflow.cli.options import Device
from spanflow.installation import require_full_install


def command(device: Device = "auto") -> None:
    """Check this machine and the configured servers, and train a tiny model. Nothing is downloaded."""
    from spanflow.operations.doctor import examine_machine

    require_full_install("this command")
    logging.getLogger("spanflow").setLevel(logging.WARNING)
    passed = True
    for check in examine_machine(device):
        print(f"{'ok' if check.passed else 'FAILED':8}{check.subject}: {check.finding}", flush=True)
        passed &= check.passed
    raise typer.Exit(0 if passed else 1)
