"""One thin module per DVC stage: read inputs, call below, write outputs.

A module has `run(workspace, name)`. It may list in `SLOW_IMPORTS` what `run` imports, which a run then imports while
it waits for Prefect. Planning imports every module, so none imports a heavy library at its top.
"""
