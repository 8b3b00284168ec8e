"""DDPG and TD3. The agent is in `autoeg.agents.agent`, so that reading its settings needs no torch."""
