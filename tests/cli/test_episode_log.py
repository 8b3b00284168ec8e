import gc

from autoeg_cli.training.episodes import EpisodeLog, Row, read_rows
from autoeg_replay import embedded
from tests.support.numbered import add_run, new_table


def test_a_long_run_keeps_its_episodes_in_the_file_and_not_in_memory(tmp_path):
    def rows_alive():
        return sum(type(each) is Row for each in gc.get_objects())

    path, before, seen = tmp_path / "episodes.csv", rows_alive(), []
    with embedded.connect(":memory:") as client:
        table, log = new_table(client), EpisodeLog(path, 0)
        for episode in range(100):
            add_run(table, episode, 1)
            log.follow(table)
            seen += [row.episode for row in log.take_new()]
    assert rows_alive() - before <= 11
    assert seen == [row.episode for row in read_rows(path)] == list(range(1, 101))
    resumed = EpisodeLog(path, 95)
    assert (log.count, resumed.count, resumed.newest, resumed.take_new()) == (100, 95, 95, [])
