"""What has been worked out before, and the means to tell that it still holds."""
