"""What every request passes through before its route, outermost first: prefix, tracing, guard, admission."""
