"""What the features share: presence, ownership, pauses, delivery and authority."""
