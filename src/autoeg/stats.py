"""A table's state in numbers."""

from pydantic import BaseModel, ConfigDict, Field


class Stats(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    table_id: str = Field(description="Tells a table from an earlier one of the same name.")
    grafting: bool = Field(description="Whether a running grafter serves the table.")
    steps: int = Field(description="Real steps stored.")
    episodes: int = Field(description="Ended episodes with steps stored.")
    grafts: int = Field(description="Grafts stored.")
    graft_steps: int = Field(description="Steps in those grafts.")
    bytes: int = Field(description="Step data stored, after compression.")
    capacity: int = Field(description="The most steps stored.")
    steps_written: int = Field(description="Steps ever written.")
    steps_unpaced: int = Field(
        0, description="Those from imports, and from other writers with `paced=False`."
    )
    episodes_finished: int = Field(description="Episodes ever finished: the newest one's number.")
    oldest_episode: int = Field(description="No episode with a smaller id is still whole.")
    grafts_made: int = Field(description="Grafts ever added: the newest one's id.")
    graft_cursor: int = Field(description="The number of the last episode grafted.")
    horizon: int = Field(description="Of the last grafting.")
    epsilon: float | None = Field(description="Of the last grafting.")
    rows_sampled: int = Field(description="Rows ever sampled.")
    rows_synthetic: int = Field(description="Those that were grafted.")
    rows_paced: int = Field(description="Those that the limiter counted.")
    credit: float = Field(description="Rows that the limiter lets readers take now.")
    waiting_writers: int = Field(description="Writes held back by the limiter or a full queue.")
    waiting_readers: int = Field(description="Samples waiting for steps or credit.")
    policy_version: int = Field(description="0 until one is published.")
    policy_lag: int = Field(description="Steps written since the policy was published.")
    durable: bool = Field(description="Whether the store syncs each write to disk before it is acknowledged.")
    shards_down: int = Field(0, description="Shards that did not answer, and count as when last seen.")
