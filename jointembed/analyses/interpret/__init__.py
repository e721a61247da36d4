"""`interpret`: what each component or a fitted effect is made of, and how far to trust it."""
