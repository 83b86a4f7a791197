"""Starting and ending a controller and its engines: here, through MPI, as a batch job or over SSH."""
