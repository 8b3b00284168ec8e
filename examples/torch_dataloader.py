"""Fits a linear model of a task's dynamics to a table's steps, read by DataLoader workers.

autoeg serve &
autoeg actor Pendulum-v1 --steps 1000
python examples/torch_dataloader.py
"""

import argparse

import torch
from torch.utils.data import DataLoader

import autoeg
from autoeg.integrations.torch import BatchDataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", default="Pendulum-v1")
    parser.add_argument("--replay", default="localhost:7400")
    arguments = parser.parse_args()

    table = autoeg.connect(arguments.replay).table(arguments.table)
    loader = DataLoader(BatchDataset(table, 256, batches=300), batch_size=None, num_workers=2)
    (observed,), (acted,) = table.observation_space.shape, table.action_space.shape
    model = torch.nn.Linear(observed + acted, observed)
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for batch in loader:
        predicted = model(torch.cat([batch["observation"].float(), batch["action"].float()], dim=1))
        error = torch.nn.functional.mse_loss(predicted, batch["next_observation"].float())
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
    print(f"mean squared error: {error.item():.6f}")
    print(f"weights: {model.weight.tolist()}")


if __name__ == "__main__":  # Workers that are spawned import this file.
    main()
