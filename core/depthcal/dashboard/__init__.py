"""What the pages share. They ask the user, call `Run`, and show."""
