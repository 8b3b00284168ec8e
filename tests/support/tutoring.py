"""A grafter's side of the tutor's conversation, without a table."""

from autoeg.tutor import Outcome, Report


class Shard:
    """Plays one episode after another, each begun after the last was grafted, as in lockstep."""

    def __init__(self, tutor, table="walker", source="0", table_id="first"):
        self.tutor, self.table, self.source, self.table_id = tutor, table, source, table_id
        self.number = self.rows_sampled = self.policy_version = self.horizon = 0

    def outcome(self, total_reward=1.0, **fields):
        decision = self.tutor.decision(self.table)
        self.number += 1
        defaults = {
            "policy_version": self.policy_version or self.rows_sampled,
            "epsilon": decision.epsilon,
            "horizon": decision.horizon,
            "synthetic_share": 0.25,
            "graft_yield": 0.5,
        }
        return Outcome(episode_number=self.number, total_reward=total_reward, **defaults | fields)

    def report(self, *outcomes):
        report = Report(
            source=self.source,
            table_id=self.table_id,
            horizon=self.horizon,
            steps_written=100 * self.number,
            rows_sampled=self.rows_sampled,
            policy_version=self.policy_version,
            outcomes=list(outcomes),
        )
        return self.tutor.report(self.table, report)

    def play(self, total_reward=1.0, **fields):
        outcome = self.outcome(total_reward, **fields)
        self.rows_sampled += 100
        return self.report(outcome)


class Unsaved:
    """A TableTutor with the calls that a Shard makes."""

    def __init__(self, core):
        self.core = core

    def decision(self, _):
        return self.core.decide()

    def report(self, _, report):
        self.core.observe(report)
        return self.core.decide()
