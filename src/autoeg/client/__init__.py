"""The public client. It imports neither torch nor MuJoCo."""
