"""The simulated arm, its tasks, and scripted demonstrators."""
