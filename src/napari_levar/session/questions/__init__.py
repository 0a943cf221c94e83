"""What an image is searched for, and what it is compared with."""
