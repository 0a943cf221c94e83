"""The three docks, and what they share. They show the session, and hold no state of it."""
