from autoeg_cli.flags import LISTEN, Flags, takes


@takes("recipe", "seed", "store", "tutor_port", *LISTEN)
def tutor(flags: Flags) -> None:
    """Run the tutor, which chooses epsilon."""
    from autoeg_cli.services import run_service
    from autoeg_cli.settings.load import load_settings

    run_service("tutor", load_settings(flags))
