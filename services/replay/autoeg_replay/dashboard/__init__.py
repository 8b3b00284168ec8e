"""The dashboard: a static page, and the numbers that it polls."""
