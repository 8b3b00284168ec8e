from autoeg_cli.flags import LISTEN, Flags, takes


@takes("recipe", "seed", "replay", "tutor_url", "shard", "tls_ca", "health_port", *LISTEN)
def grafter(flags: Flags) -> None:
    """Run a grafter for the tables of one replay service."""
    from autoeg_cli.services import run_service
    from autoeg_cli.settings.load import load_settings

    run_service("grafter", load_settings(flags))
