"""Running suites on one machine or many, and storing the runs."""
