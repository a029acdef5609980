"""What members and captains are told, and when."""
