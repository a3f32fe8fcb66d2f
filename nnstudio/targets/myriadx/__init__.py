"""Intel Myriad X: fixed-function engines beside vector cores, one layer after another."""
