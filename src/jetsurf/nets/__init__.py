"""Plain network modules and the ODE solver."""
