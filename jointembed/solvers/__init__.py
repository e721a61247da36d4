"""How models are fitted. A solver takes `Passes` and gives arrays: it knows no file or Dataset."""
