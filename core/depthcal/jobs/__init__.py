"""Work that the dashboard hands to other processes: a queue of commands, and a warm model."""
