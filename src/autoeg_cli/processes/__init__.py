"""Services as child processes that cannot outlive their parent."""
