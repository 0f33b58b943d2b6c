"""The survival target: each example has a time, at which it had an event or was censored."""
