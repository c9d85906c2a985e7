"""The rules, by what they mend. Each function takes a `Job` and yields `Change`s."""
