"""The baselines, one method a file, registered like any other plugin."""
