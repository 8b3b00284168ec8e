from autoeg_cli.flags import Flags, takes


@takes("folder", "replay", "tls_ca")
def status(flags: Flags) -> None:
    """Show a run's state or, with no folder, replay's tables."""
    from autoeg_cli.settings.load import load_settings
    from autoeg_cli.status import print_run, print_tables

    if "folder" in flags:
        print_run(flags["folder"])
    else:
        print_tables(load_settings(flags))
