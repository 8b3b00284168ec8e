apiVersion: v2
name: autoeg
description: A fast, crash-safe experience-replay service for off-policy reinforcement learning
type: application
version: 0.1.0
appVersion: 0.1.0
# A grafter finds its shard by the pod-index label.
kubeVersion: ">=1.28.0-0"
