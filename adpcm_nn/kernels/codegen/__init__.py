"""From Python to object code, through numba. Only a run that has to compile imports this."""
