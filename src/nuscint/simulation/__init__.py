"""Monte Carlo for both jobs."""
