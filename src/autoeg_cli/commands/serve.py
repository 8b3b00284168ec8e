from autoeg_cli.flags import LISTEN, PORTS, Flags, takes


@takes("recipe", "seed", "store", *PORTS, *LISTEN, "tls_ca")
def serve(flags: Flags) -> None:
    """Run replay, grafter and tutor, for your own learners."""
    from autoeg.serving import stop_on_signals
    from autoeg_cli.processes.supervisor import Supervisor
    from autoeg_cli.services import print_addresses
    from autoeg_cli.settings.load import load_settings

    settings = load_settings(flags)
    stop = stop_on_signals()
    with Supervisor(settings, stop, say=lambda line: print(line, flush=True)) as supervisor:
        if supervisor.start_servers(with_tutor=True):
            supervisor.start("grafter")
            print_addresses(supervisor.addresses)
        while not stop.wait(0.25):
            supervisor.check()
