"""samewire.yaml, in which each key is a flag: `reading` makes settings of it, and `starter` writes the first one."""
