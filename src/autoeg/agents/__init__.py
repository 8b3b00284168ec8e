"""DDPG and TD3. Import `autoeg.agents.agent` for the agent itself: this package's top level needs no torch."""
