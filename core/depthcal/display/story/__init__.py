"""The five steps of a run's story, as plain HTML. They name no lens and no method."""
