"""What every benchmark needs: rounds, processes, checks and the table."""
