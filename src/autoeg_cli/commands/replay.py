from autoeg_cli.flags import LISTEN, Flags, takes


@takes("store", "port", "http_port", "tutor_url", "tls_ca", *LISTEN)
def replay(flags: Flags) -> None:
    """Run the replay service alone."""
    from autoeg_cli.services import run_service
    from autoeg_cli.settings.load import load_settings

    run_service("replay", load_settings(flags))
