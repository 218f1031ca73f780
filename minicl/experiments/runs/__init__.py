"""The experiment of `minicl run`: one network learns a sequence of tasks."""
