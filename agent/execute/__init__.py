"""Running a plan: the graph of jobs, the scheduler and the tools as it sees them."""
