"""The robust Gromov-Wasserstein objective and its theory."""
