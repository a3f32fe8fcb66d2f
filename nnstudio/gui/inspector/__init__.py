"""The dock that describes what is selected, and the sections and rows that Setup shares with it."""
