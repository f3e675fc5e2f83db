"""`spanflow report`."""

from spanflow.workspace.layout import Workspace


def command() -> None:
    """Write the HTML report of every experiment and sweep that has run, with its tables as Markdown, CSV and LaTeX."""
    from spanflow.pipeline.stages import report

    workspace = Workspace.find()
    report.run(workspace)
    print(workspace.report / "index.html")
