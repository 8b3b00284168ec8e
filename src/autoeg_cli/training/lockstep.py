"""Train in one process, in the order of the paper's Algorithm 2, with the services' own cores."""

from contextlib import ExitStack, closing
from threading import Event

from autoeg import envs
from autoeg.envs.goals import table_arguments
from autoeg.journal import open_store
from autoeg_actor.actor import Actor
from autoeg_cli.settings.model import Settings
from autoeg_cli.training.display import Display
from autoeg_cli.training.folder import RunFolder, Summary
from autoeg_cli.training.monitor import Monitor
from autoeg_grafter.grafter import Grafter
from autoeg_learner.learner import Learner
from autoeg_replay import embedded
from autoeg_tutor.tutors import Tutors


def train_in_lockstep(
    settings: Settings, location: str, folder: RunFolder, display: Display, stop: Event
) -> Summary | None:
    task, seed, budget = settings.chosen_task(), settings.seed, settings.steps or 0
    with ExitStack() as stack:
        client = stack.enter_context(embedded.connect(location))
        monitor = Monitor(settings, folder, client, display)
        stack.enter_context(monitor.recording())
        env = stack.enter_context(envs.make(task))
        arguments = table_arguments(env, settings.hindsight)
        table = client.table(settings.chosen_table(), **arguments, **settings.table_settings())
        learner = stack.enter_context(
            Learner(settings.learner, table, folder=folder.path, task=task, seed=seed, steps=budget)
        )
        grafter = None
        if settings.table.grafting:
            tutors = Tutors(
                settings.tutor, stack.enter_context(closing(open_store(location, "tutor"))), seed=seed
            )
            grafter = Grafter(settings.grafter, client, tutor=tutors, seed=seed)

        step = monitor.first_step
        with table.writer() as writer:
            actor = Actor(
                settings.actor, env, writer, seed=[seed, step], extras=arguments.get("extras") or ()
            )
            actor.set_run_step(step)
            while step < budget and not stop.is_set():
                actor.use(learner.policy(), learner.policy_version)
                ended = actor.step(warming_up=step < settings.actor.warmup_steps)
                step += 1
                if step % settings.learner.burst_steps == 0:
                    learner.catch_up(step)
                if ended:
                    writer.flush()
                    monitor.episodes.follow(table)
                    if grafter:
                        grafter.catch_up()
                        learner.epsilon = tutors.epsilon(table.name)
                        learner.replay_grafts()
                monitor.show(table)
            learner.catch_up(step)
        if step < budget:
            learner.save(step)
        else:
            learner.finish(step)
        return monitor.conclude(table)
