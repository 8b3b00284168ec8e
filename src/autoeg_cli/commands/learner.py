from autoeg_cli.flags import LISTEN, Flags, takes


@takes(
    "task",
    "recipe",
    "steps",
    "seed",
    "out",
    "replay",
    "tutor_url",
    "table_name",
    "tls_ca",
    "health_port",
    *LISTEN,
)
def learner(flags: Flags) -> None:
    """Run the learner, which trains on a table and publishes policies."""
    from autoeg_cli.services import run_service
    from autoeg_cli.settings.for_task import load_for_task

    run_service("learner", load_for_task(flags))
