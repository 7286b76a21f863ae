"""What a cluster needs apart from messages: accounts, copies of projects, environments, jobs."""
