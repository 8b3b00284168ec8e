from autoeg_cli.flags import LISTEN, Flags, takes


@takes("task", "recipe", "steps", "seed", "replay", "table_name", "tls_ca", "health_port", *LISTEN)
def actor(flags: Flags) -> None:
    """Run one actor, which plays the task and writes its steps."""
    from autoeg_cli.services import run_service
    from autoeg_cli.settings.for_task import load_for_task

    run_service("actor", load_for_task(flags))
