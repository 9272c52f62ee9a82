"""Running suites on one machine or many, storing the runs, and replaying them."""
